package spawn

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// kernelLogBytes is all that gVisor keeps.
const kernelLogBytes = 16 << 10

// oomRecord is the line that gVisor logs for a process that it has killed for its memory.
var oomRecord = regexp.MustCompile(`(?m)^<3>\[ *([\d.]+)\] Out of memory in session (\d+): Killed process (\d+) \((".*")\): (.*)$`)

// OOMKills waits for the process, and says which processes of its command were killed for their
// memory meanwhile. It is empty if none was.
func (c *Child) OOMKills() string {
	<-c.done
	return c.oomKills()
}

// OOMKilled is OOMKills if the command itself ended that way, and is otherwise empty.
func (c *Child) OOMKilled() string {
	if c.ExitCode() != 128+int(unix.SIGKILL) {
		return ""
	}
	return c.OOMKills()
}

// KillLast has gVisor kill any other process for memory before this one. Its children do not inherit that.
func (c *Child) KillLast() {
	if c.spawner.isInit {
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", c.PID), []byte("-1"), 0) // It may have ended.
	}
}

func (c *Child) readOOMKills() string {
	if !c.spawner.isInit {
		return ""
	}
	log := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(log)
	n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, log[:kernelLogBytes])
	if err != nil {
		return ""
	}
	return describeKills(log[:n], c.PID, c.started)
}

func describeKills(log []byte, session int, since time.Duration) (message string) {
	first := bytes.Index(log, []byte("<3>"))
	if first < 0 {
		return ""
	}
	var others int
	for _, record := range oomRecord.FindAllSubmatch(log[first:], -1) {
		switch at, _ := time.ParseDuration(string(record[1]) + "s"); {
		case string(record[2]) != strconv.Itoa(session) || at < since.Truncate(time.Microsecond):
		case message == "":
			message = fmt.Sprintf("out of memory: process %s (%s) was killed: %s", record[3], record[4], record[5])
		default:
			others++
		}
	}
	if others > 0 {
		message += fmt.Sprintf(" (and %d more killed)", others)
	}
	return message
}

// uptime is the clock of the kernel's log.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every kernel has this clock.
	return time.Duration(now.Nano())
}
