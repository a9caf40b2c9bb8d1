package oom

import (
	"testing"
	"time"
)

// process is the only one of its command, and is newer than those with a lower number.
func process(command int, mibs int64) Process {
	return Process{Command: command, Age: time.Hour - time.Duration(command), Usage: Usage{Pages: mibs * mib}}
}

func with(p Process, change func(*Process)) Process { change(&p); return p }

func dying(p *Process)     { p.Dying = true }
func young(p *Process)     { p.Age = time.Second }
func essential(p *Process) { p.Essential = true }

func TestLargest(t *testing.T) {
	for name, test := range map[string]struct {
		processes []Process
		want      int
	}{
		"none":                            {nil, 0},
		"the largest":                     {[]Process{process(1, 10), process(2, 200), process(3, 50)}, 2},
		"the newest of equals":            {[]Process{process(1, 50), process(3, 50), process(2, 50)}, 3},
		"not one that is dying":           {[]Process{with(process(1, 200), dying), process(2, 5)}, 2},
		"only dying ones":                 {[]Process{with(process(1, 200), dying)}, 0},
		"the kernel's memory counts":      {[]Process{process(1, 50), with(process(2, 5), func(p *Process) { p.Heap = 100 * mib })}, 2},
		"a protected one is last":         {[]Process{with(process(1, 200), func(p *Process) { p.Adjustment = -1000 }), process(2, 5)}, 2},
		"a burst of processes":            {[]Process{process(1, 100), with(process(2, 60), young), with(process(2, 60), young)}, 2},
		"but not old ones":                {[]Process{process(1, 100), process(2, 60), process(2, 60)}, 1},
		"nor several commands'":           {[]Process{process(1, 100), with(process(2, 60), young), with(process(3, 60), young)}, 1},
		"the container's command is last": {[]Process{with(process(1, 250), essential), process(2, 5)}, 2},
		"and goes if it is alone":         {[]Process{with(process(1, 250), essential)}, 1},
		"a protected one that is alone":   {[]Process{with(process(1, 200), func(p *Process) { p.Adjustment = -1000 })}, 1},
	} {
		if victim, found := largest(test.processes, 256*mib); victim.Command != test.want || found != (test.want != 0) {
			t.Errorf("%s: got %d, %v, want %d", name, victim.Command, found, test.want)
		}
	}
}

func TestMustKill(t *testing.T) {
	var many []Process
	for id := range 100 {
		many = append(many, process(id, 3))
	}
	for name, test := range map[string]struct {
		charge    int64
		processes []Process
		want      bool
	}{
		"at the limit":                  {400, []Process{process(1, 380)}, false},
		"past it":                       {401, []Process{process(1, 380)}, true},
		"many small processes":          {401, many, true},
		"memory is on its way back":     {450, []Process{with(process(1, 100), dying), process(2, 300)}, false},
		"but not enough":                {550, []Process{with(process(1, 100), dying), process(2, 400)}, true},
		"rm in a sandbox full of files": {450, []Process{process(1, 2), process(2, 3)}, false},
		"growth that is nobody's":       {501, []Process{process(1, 2)}, true},
	} {
		if got := mustKill(test.charge*mib, 400*mib, test.processes); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestPageTablesCountOnlyOutOfProportion(t *testing.T) {
	for tables, want := range map[int64]int64{0: 30, 50: 30, 80: 60} {
		if got := (Usage{Pages: 20, Heap: 10, PageTables: tables}).charge(100); got != want {
			t.Errorf("with %d of page tables: got %d, want %d", tables, got, want)
		}
	}
}

func TestGCPercent(t *testing.T) {
	for _, test := range []struct {
		pages, heap int64
		want        int
	}{{990, 10, 100}, {100, 400, 100}, {400, 400, 50}, {599, 400, 10}, {900, 400, 10}} {
		if got := gcPercent(Usage{Pages: test.pages * mib, Heap: test.heap * mib}, 1000*mib); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestASparseHeapThatCannotBeMeasuredIsNotTheLargest(t *testing.T) {
	for hogBytes, want := range map[int64]int{200 * mib: 2, 20 * mib: 1} {
		processes := []Process{{Command: 1, Usage: Usage{Pages: 4096 * mib}, Inexact: true}, {Command: 2, Usage: Usage{Pages: hogBytes}}}
		BoundInexact(processes, 260*mib)
		if victim, _ := largest(processes, 256*mib); victim.Command != want {
			t.Errorf("beside a process of %d MiB: the victim is %d, want %d", hogBytes/mib, victim.Command, want)
		}
	}
}
