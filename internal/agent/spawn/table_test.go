package spawn

import (
	"slices"
	"testing"
)

func TestParseStat(t *testing.T) {
	for line, want := range map[string]procStat{
		"7 (sleep) S 6 5 4 0 -1 4194304 9":  {pid: 7, parent: 6, group: 5, session: 4, foreground: -1},
		"7 (a) Z 1 (b) R 6 5 4 34816 9 0 9": {pid: 7, parent: 6, group: 5, session: 4, foreground: 9},
		"7 (sh) Z 6 5 4 0 -1 0 9":           {pid: 7, parent: 6, group: 5, session: 4, foreground: -1, exiting: true},
		"7 (sh) R 6 5 4 0 -1 4 9":           {pid: 7, parent: 6, group: 5, session: 4, foreground: -1, exiting: true},
	} {
		if got, ok := parseStat(7, []byte(line)); !ok || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", line, got, ok, want)
		}
	}
	for _, line := range []string{"", "7 (sh) Z 6 0 0 0 -1 4 9", "7 (agent) R 6 1 1 0 -1 0 9"} {
		if p, ok := parseStat(7, []byte(line)); ok {
			t.Errorf("%q has no group that may be signalled, but gave %+v", line, p)
		}
	}
}

func TestWhichGroupsAreACommands(t *testing.T) {
	const leader = 10
	table := processTable{
		{pid: 1, group: 1, session: 1},
		{pid: 5, parent: 14, group: 5, session: 5}, // Pids wrap around, so a child can come first.
		{pid: leader, parent: 1, group: leader, session: leader},
		{pid: 11, parent: leader, group: 11, session: leader}, // timeout
		{pid: 12, parent: 11, group: 11, session: leader},
		{pid: 13, parent: 1, group: 13, session: leader},  // An orphan.
		{pid: 14, parent: leader, group: 14, session: 14}, // setsid --wait
		{pid: 15, parent: 1, group: 15, session: 14},      // Its orphan.
		{pid: 16, parent: 1, group: 16, session: 16},      // A daemon.
		{pid: 17, parent: 16, group: 17, session: 16},
	}
	onTerminal := slices.Clone(table)
	onTerminal[2].foreground = 11
	members := func(t processTable) processTable { return t.within(map[int]bool{leader: true}) }
	all, none := members(table).splitAtTerminal(leader)
	foreground, background := members(onTerminal).splitAtTerminal(leader)
	for name, tc := range map[string]struct {
		got  processTable
		want []int
	}{
		"with no terminal":         {all, []int{5, 10, 11, 13, 14, 15}},
		"jobs with no terminal":    {none, nil},
		"a terminal's foreground":  {foreground, []int{10, 11}},
		"a terminal's background":  {background, []int{5, 13, 14, 15}},
		"started since 10, 12, 14": {members(table.withoutGroupsOf([]int{leader, 12, 14}, leader)), []int{10, 13}},
		"started since 10":         {members(table.withoutGroupsOf([]int{leader}, leader)), []int{5, 10, 11, 13, 14, 15}},
	} {
		if got := slices.Sorted(slices.Values(tc.got.groups())); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got groups %v, want %v", name, got, tc.want)
		}
	}
}
