// Package model is what a client of Paddock may expect, given the answers that it has had.
//
// It is told each request's outcome and each observation, and says whether the observation is
// allowed. A lost answer widens what is allowed, and an observation narrows it again.
package model

import (
	"errors"
	"fmt"
	"slices"
)

// The promises that an observation can break.
var (
	ErrLostWrite   = errors.New("an acknowledged write is missing")
	ErrStrayWrite  = errors.New("it holds a write that it should not")
	ErrOtherMemory = errors.New("its memory is not the one that it had")
	ErrTorn        = errors.New("its memory and its disk are of different moments")
	ErrResurrected = errors.New("it outlives its deletion")
	ErrWrongPhase  = errors.New("it is not as it was left")
	ErrTwoCopies   = errors.New("it runs twice")
	ErrTwoOwners   = errors.New("it has two owners")
	ErrPartialFork = errors.New("a fork left the wrong number of children")
)

// Outcome is what a client has learnt of a request.
type Outcome string

// The outcomes. A request whose answer was Lost may have been carried out, or not.
const (
	Acknowledged Outcome = "acknowledged"
	Refused      Outcome = "refused"
	Lost         Outcome = "lost"
)

// Phase is a state in which a sandbox comes to rest.
type Phase string

// The phases.
const (
	Running Phase = "running"
	Paused  Phase = "paused"
	Gone    Phase = "gone"
)

// Sandbox is the states that one sandbox may be in.
type Sandbox struct {
	State
	phases []Phase
}

// NewSandbox returns a sandbox that does not exist yet, and will start from state.
func NewSandbox(state State) *Sandbox {
	return &Sandbox{State: state.Clone(), phases: []Phase{Gone}}
}

// Is reports whether the sandbox is known to be in that phase.
func (s *Sandbox) Is(phase Phase) bool { return slices.Equal(s.phases, []Phase{phase}) }

// Asked notes a request to take the sandbox to a phase. One that was refused changes nothing.
func (s *Sandbox) Asked(phase Phase, outcome Outcome) {
	if outcome == Acknowledged {
		s.phases = []Phase{phase}
	} else if outcome == Lost && !slices.Contains(s.phases, phase) {
		s.phases = append(s.phases, phase)
	}
}

// SawPhase checks the phase in which the sandbox has come to rest.
func (s *Sandbox) SawPhase(phase Phase) error {
	switch {
	case slices.Contains(s.phases, phase):
		s.phases = []Phase{phase}
		return nil
	case s.Is(Gone):
		return fmt.Errorf("%w: it is %s", ErrResurrected, phase)
	}
	return fmt.Errorf("%w: it is %s, and should be one of %s", ErrWrongPhase, phase, s.phases)
}

// SawContents checks an answer from inside the sandbox, which only a running one can give.
func (s *Sandbox) SawContents(contents Contents) error {
	if err := s.SawPhase(Running); err != nil {
		return err
	}
	return s.narrow(contents)
}

// SawKernels checks how many kernels the host runs for a sandbox that is at rest.
func (s *Sandbox) SawKernels(count int) error {
	switch {
	case count > 1:
		return fmt.Errorf("%w: it has %d kernels", ErrTwoCopies, count)
	case count == 1:
		return s.SawPhase(Running)
	case s.Is(Running):
		return fmt.Errorf("%w: it should be running, and has no kernel", ErrWrongPhase)
	}
	return nil
}

// CheckFork checks how many children a fork has left: all that were asked for, or none.
func CheckFork(outcome Outcome, asked, left int) error {
	if left == asked && outcome != Refused || left == 0 && outcome != Acknowledged {
		return nil
	}
	return fmt.Errorf("%w: it was %s, and left %d of %d", ErrPartialFork, outcome, left, asked)
}

// Owners is the claim that each sandbox has ever been given to.
type Owners map[string]string

// Saw checks that a claim has a sandbox.
func (o Owners) Saw(sandbox, claim string) error {
	if first, owned := o[sandbox]; owned && first != claim {
		return fmt.Errorf("%w: claims %s and %s", ErrTwoOwners, first, claim)
	}
	o[sandbox] = claim
	return nil
}
