package model

import (
	"errors"
	"testing"
)

// step is something that a client does or sees. It may turn to another sandbox.
type step func(s *Sandbox) error

func asked(phase Phase, outcome Outcome) step {
	return func(s *Sandbox) error { s.Asked(phase, outcome); return nil }
}

func wrote(number int, outcome Outcome) step {
	return func(s *Sandbox) error { s.Wrote(number, outcome); return nil }
}

func saw(contents Contents) step { return func(s *Sandbox) error { return s.SawContents(contents) } }
func holds(writes ...int) step   { return saw(Contents{"a", writes, writes}) }
func is(phase Phase) step        { return func(s *Sandbox) error { return s.SawPhase(phase) } }
func kernels(count int) step     { return func(s *Sandbox) error { return s.SawKernels(count) } }

// forked turns to a child, which was captured during some writes and before write 9.
func forked(during ...int) step {
	return func(s *Sandbox) error {
		moment := s.Clone()
		for _, number := range during {
			s.Wrote(number, Acknowledged)
			moment.Overlapped(number)
		}
		s.Wrote(9, Acknowledged)
		*s = *NewSandbox(moment)
		s.Asked(Running, Acknowledged)
		return nil
	}
}

func TestSandbox(t *testing.T) {
	pause, resume, remove := asked(Paused, Acknowledged), asked(Running, Acknowledged), asked(Gone, Acknowledged)
	// Each begins with a running sandbox that holds write 1. Only the last step may fail.
	for name, tc := range map[string]struct {
		steps []step
		want  error
	}{
		"a pause keeps everything": {[]step{pause, is(Paused), kernels(0), resume, kernels(1), holds(1)}, nil},
		"a lost write":             {[]step{wrote(2, Acknowledged), wrote(3, Acknowledged), holds(1, 3)}, ErrLostWrite},
		"a rollback":               {[]step{pause, resume, wrote(2, Acknowledged), holds(1, 2), pause, resume, holds(1)}, ErrLostWrite},
		"a cold start":             {[]step{pause, resume, saw(Contents{Identity: "b"})}, ErrOtherMemory},
		"a restart on its disk":    {[]step{saw(Contents{"b", []int{1}, []int{1}})}, ErrOtherMemory},
		"an older disk":            {[]step{saw(Contents{"a", []int{1}, nil})}, ErrTorn},
		"another's write":          {[]step{holds(1, 2)}, ErrStrayWrite},
		"a write taken twice":      {[]step{holds(1, 1)}, ErrStrayWrite},
		"a refused write":          {[]step{wrote(2, Refused), holds(1, 2)}, ErrStrayWrite},

		"unanswered writes may each be there":  {[]step{wrote(2, Lost), wrote(3, Lost), holds(1, 3)}, nil},
		"one that was seen has to stay":        {[]step{wrote(2, Lost), holds(1, 2), holds(1)}, ErrLostWrite},
		"one that was missed has to stay away": {[]step{wrote(2, Lost), holds(1), holds(1, 2)}, ErrStrayWrite},

		"a child has what came before":   {[]step{forked(), holds()}, ErrLostWrite},
		"it may have what came during":   {[]step{forked(2, 3), holds(1, 2)}, nil},
		"it has nothing that came after": {[]step{forked(2), holds(1, 2, 9)}, ErrStrayWrite},

		"a refused pause leaves it running": {[]step{asked(Paused, Refused), is(Paused)}, ErrWrongPhase},
		"an unanswered one may have worked": {[]step{asked(Paused, Lost), kernels(0), is(Paused)}, nil},
		"or not":                            {[]step{asked(Paused, Lost), is(Running)}, nil},
		"but not both":                      {[]step{asked(Paused, Lost), is(Paused), is(Running)}, ErrWrongPhase},
		"and it never deletes":              {[]step{asked(Paused, Lost), is(Gone)}, ErrWrongPhase},
		"a paused sandbox answers":          {[]step{pause, holds(1)}, ErrWrongPhase},
		"a paused sandbox has a kernel":     {[]step{pause, kernels(1)}, ErrWrongPhase},
		"a running sandbox has none":        {[]step{kernels(0)}, ErrWrongPhase},
		"two running copies":                {[]step{kernels(2)}, ErrTwoCopies},

		"a deleted sandbox is back":       {[]step{remove, is(Gone), is(Paused)}, ErrResurrected},
		"a deleted sandbox answers":       {[]step{remove, holds(1)}, ErrResurrected},
		"a deleted sandbox has a kernel":  {[]step{remove, kernels(1)}, ErrResurrected},
		"an unanswered delete may fail":   {[]step{asked(Gone, Lost), holds(1)}, nil},
		"but not once it is seen to work": {[]step{asked(Gone, Lost), is(Gone), is(Running)}, ErrResurrected},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewSandbox(State{})
			steps := append([]step{resume, holds(), wrote(1, Acknowledged)}, tc.steps...)
			last := len(steps) - 1
			for i, step := range steps[:last] {
				if err := step(s); err != nil {
					t.Fatalf("step %d: %v", i, err)
				}
			}
			if err := steps[last](s); !errors.Is(err, tc.want) {
				t.Errorf("got %v, want %v", err, tc.want)
			}
		})
	}
}

func TestCheckFork(t *testing.T) {
	for outcome, allowed := range map[Outcome][]bool{ // By how many of two children are left.
		Acknowledged: {false, false, true, false},
		Refused:      {true, false, false, false},
		Lost:         {true, false, true, false},
	} {
		for left, want := range allowed {
			if err := CheckFork(outcome, 2, left); (err == nil) != want {
				t.Errorf("%s with %d left: %v", outcome, left, err)
			}
		}
	}
}

func TestOwners(t *testing.T) {
	owners := Owners{}
	if err := errors.Join(owners.Saw("s", "a"), owners.Saw("s", "a"), owners.Saw("t", "b")); err != nil {
		t.Error(err)
	}
	if err := owners.Saw("s", "b"); !errors.Is(err, ErrTwoOwners) {
		t.Errorf("got %v, want %v", err, ErrTwoOwners)
	}
}
