package spawn

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
)

// flagExiting is the kernel's PF_EXITING.
const flagExiting = 0x4

// procStat is the part of /proc/PID/stat that places a process among the others.
type procStat struct {
	pid, parent, group, session int
	// foreground is the foreground group of its terminal, and is not positive if it has none.
	foreground int
	// exiting is true of a zombie, and of a process that is about to be one.
	exiting bool
}

// processTable is the container's processes at about one moment.
type processTable []procStat

// PIDs lists the container's processes.
func PIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

func readProcessTable() (table processTable, err error) {
	pids, err := PIDs()
	for _, pid := range pids {
		line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // It may have gone since the listing.
		if p, ok := parseStat(pid, line); ok {
			table = append(table, p)
		}
	}
	return table, err
}

func parseStat(pid int, line []byte) (p procStat, ok bool) {
	afterName := line[bytes.LastIndexByte(line, ')')+1:] // A name can hold any character.
	var state string
	var terminal, flags int64
	_, err := fmt.Sscan(string(afterName), &state, &p.parent, &p.group, &p.session, &terminal, &p.foreground, &flags)
	p.pid, p.exiting = pid, state == "Z" || flags&flagExiting != 0
	// One that is being reaped can show group 0. To kill(2), groups 0 and 1 mean the agent's own and all.
	return p, err == nil && p.group > 1
}

// within returns the processes of the given sessions, and of every session that their children have
// begun, which it adds to sessions. A daemon is not among them, since its parent has left it to init.
func (t processTable) within(sessions map[int]bool) (members processTable) {
	isMember := map[int]bool{}
	for found := true; found; {
		found = false
		for _, p := range t {
			if !isMember[p.pid] && (sessions[p.session] || isMember[p.parent]) {
				isMember[p.pid], sessions[p.session], found = true, true, true
				members = append(members, p)
			}
		}
	}
	return members
}

// withoutGroupsOf leaves out every group that holds one of pids, except the group named keep.
func (t processTable) withoutGroupsOf(pids []int, keep int) processTable {
	leftOut := map[int]bool{}
	for _, p := range t {
		if p.group != keep && slices.Contains(pids, p.pid) {
			leftOut[p.group] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(t), func(p procStat) bool { return leftOut[p.group] })
}

// splitAtTerminal separates the background jobs of leader's terminal, if it has one, from the rest.
func (t processTable) splitAtTerminal(leader int) (foreground, background processTable) {
	i := slices.IndexFunc(t, func(p procStat) bool { return p.pid == leader })
	if i < 0 || t[i].foreground <= 0 {
		return t, nil
	}
	for _, p := range t {
		if p.group == leader || p.group == t[i].foreground {
			foreground = append(foreground, p)
		} else {
			background = append(background, p)
		}
	}
	return foreground, background
}

// groups returns first and then each other group, once.
func (t processTable) groups(first ...int) []int {
	groups := first
	for _, p := range t {
		if !slices.Contains(groups, p.group) {
			groups = append(groups, p.group)
		}
	}
	return groups
}
