package harness

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Processes returns the command lines, by process ID, of what runs in the data directory, or names
// it or a Node's.
func (p *Paddock) Processes() map[int]string {
	found := map[int]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*") // It fails only on a bad pattern.
	for _, dir := range dirs {
		// A process that has ended meanwhile has neither.
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		cwd, _ := os.Readlink(dir + "/cwd")
		if cwd == p.DataDir || bytes.Contains(cmdline, []byte(p.DataDir)) || bytes.Contains(cmdline, []byte(p.root+"/")) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			found[pid] = strings.ReplaceAll(string(cmdline), "\x00", " ")
		}
	}
	return found
}

// Component returns the ID of one of Processes that is a program in Bin and has some text in its
// command line, or 0.
func (p *Paddock) Component(text string) int {
	for pid, cmdline := range p.Processes() {
		if strings.HasPrefix(cmdline, p.Bin) && strings.Contains(cmdline, text) {
			return pid
		}
	}
	return 0
}
