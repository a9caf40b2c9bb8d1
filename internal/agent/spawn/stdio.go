package spawn

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Piped is a child whose standard streams lead to the agent.
type Piped struct {
	*Child
	// A child has a terminal, of which this is the master, or else pipes. Stdin is nil unless it was asked for.
	Terminal, Stdin *os.File
	stdout, stderr  *os.File
}

// Relay passes on the child's output, that of a terminal as stdout, and returns when the child has ended
// and all that it wrote is passed on. The functions must not keep their argument, and may block to
// hold the child back.
func (p *Piped) Relay(stdout, stderr func([]byte)) {
	if p.Terminal != nil {
		p.copy(p.Terminal, stdout)
		return
	}
	var copying sync.WaitGroup
	copying.Go(func() { p.copy(p.stderr, stderr) })
	p.copy(p.stdout, stdout)
	copying.Wait()
	p.CloseStdin()
}

// CloseStdin ends the child's input.
func (p *Piped) CloseStdin() {
	if p.Stdin != nil {
		p.Stdin.Close()
	}
}

// StartPiped starts a process with pipes for its output and, if stdin is set, its input.
func (s *Spawner) StartPiped(spec Spec, stdin bool) (_ *Piped, err error) {
	var ours [3]*os.File
	defer func() {
		closeAll(spec.Stdio)
		if err != nil {
			closeAll(ours)
		}
	}()
	for fd := range ours {
		if fd == unix.Stdin && !stdin {
			continue
		}
		if ours[fd], spec.Stdio[fd], err = pipe(fd); err != nil {
			return nil, err
		}
		spec.giveToUser(spec.Stdio[fd])
	}
	child, err := s.Start(spec)
	if err != nil {
		return nil, err
	}
	return &Piped{Child: child, Stdin: ours[0], stdout: ours[1], stderr: ours[2]}, nil
}

// pipe returns the two ends of a child's stream fd. Unlike os.Pipe, it keeps the child's end out of
// the poller, which takes half the system calls.
func pipe(fd int) (ours, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	if fd == unix.Stdin {
		slices.Reverse(ends[:])
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK) // No new pipe refuses it.
	// If this is refused, the pipe only fills sooner.
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, chunkBytes)
	return os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe"), nil
}

// StartTerminal starts a process on a new terminal.
func (s *Spawner) StartTerminal(spec Spec, size unix.Winsize) (_ *Piped, err error) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			master.Close()
		}
	}()
	terminal, err := openTerminal(master)
	if err != nil {
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	defer terminal.Close()
	if err := Resize(master, size); err != nil {
		return nil, err
	}
	spec.giveToUser(terminal)
	spec.Stdio, spec.Terminal = [3]*os.File{terminal, terminal, terminal}, true
	child, err := s.Start(spec)
	return &Piped{Child: child, Terminal: master}, err
}

// Resize sets the size of the terminal behind master.
func Resize(master *os.File, size unix.Winsize) error {
	return control(master, func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &size) })
}

func openTerminal(master *os.File) (*os.File, error) {
	var number uint32
	err := control(master, func(fd int) (err error) {
		if number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN); err != nil {
			return err
		}
		return unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	})
	if err != nil {
		return nil, err
	}
	return os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|syscall.O_NOCTTY, 0)
}

// control runs op on f's descriptor. Taking f.Fd instead would make f blocking and void its deadlines.
func control(f *os.File, op func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var opErr error
	if err := raw.Control(func(fd uintptr) { opErr = op(int(fd)) }); err != nil {
		return err
	}
	return opErr
}

// giveToUser lets the child open its own stream by name, as /dev/stdout. If that cannot be
// arranged, its descriptors work all the same.
func (spec Spec) giveToUser(f *os.File) {
	if cred := spec.User.Credential; cred != nil {
		_ = f.Chown(int(cred.Uid), int(cred.Gid))
	}
}

func closeAll(files [3]*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}
