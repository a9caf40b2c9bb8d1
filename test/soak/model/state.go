package model

import (
	"fmt"
	"slices"
)

// Contents is an answer from inside a sandbox.
type Contents struct {
	// Identity is chosen when the program starts, and is nowhere but in its memory.
	Identity string
	// Memory and Disk list the writes that it has taken.
	Memory, Disk []int
}

// State is the contents that a sandbox or a snapshot may have. The zero value is a fresh start.
//
// Writes have rising numbers, and a sandbox drops one that is overtaken by a later request. So a
// write that is missing from one answer can never turn up in another.
type State struct {
	identity string
	// sure must all be there, and unsure may be.
	sure, unsure []int
}

// Wrote notes a write.
func (s *State) Wrote(number int, outcome Outcome) {
	switch outcome {
	case Acknowledged:
		s.sure = append(s.sure, number)
	case Lost:
		s.unsure = append(s.unsure, number)
	case Refused:
	}
}

// Overlapped notes a write to the source while this state was being captured.
func (s *State) Overlapped(number int) { s.Wrote(number, Lost) }

// Clone returns the state of a snapshot that is taken now.
func (s *State) Clone() State {
	return State{identity: s.identity, sure: slices.Clone(s.sure), unsure: slices.Clone(s.unsure)}
}

func (s *State) narrow(contents Contents) error {
	if s.identity != "" && s.identity != contents.Identity {
		return fmt.Errorf("%w: it was %s and is %s", ErrOtherMemory, s.identity, contents.Identity)
	}
	if !slices.Equal(contents.Memory, contents.Disk) {
		return fmt.Errorf("%w: %v and %v", ErrTorn, contents.Memory, contents.Disk)
	}
	for _, number := range s.sure {
		if !slices.Contains(contents.Memory, number) {
			return fmt.Errorf("%w: %d is not in %v", ErrLostWrite, number, contents.Memory)
		}
	}
	for i, number := range contents.Memory {
		expected := slices.Contains(s.sure, number) || slices.Contains(s.unsure, number)
		if !expected || i > 0 && number <= contents.Memory[i-1] {
			return fmt.Errorf("%w: %d in %v", ErrStrayWrite, number, contents.Memory)
		}
	}
	*s = State{identity: contents.Identity, sure: slices.Clone(contents.Memory)}
	return nil
}
