package linux

import (
	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/sentry/kernel"
	"gvisor.dev/gvisor/pkg/sentry/ktime"
	"gvisor.dev/gvisor/pkg/sentry/socket"
	"gvisor.dev/gvisor/pkg/sentry/vfs"
	"gvisor.dev/gvisor/pkg/syserr"
	"gvisor.dev/gvisor/pkg/usermem"
)

// write is writeUntilInterrupted, but goes on after a stop.
func write(t *kernel.Task, file *vfs.FileDescription, src usermem.IOSequence, opts vfs.WriteOptions) (int64, error) {
	n, err := writeUntilInterrupted(t, file, src.DropFirst64(t.Transferred()), opts)
	if linuxerr.Equals(linuxerr.ErrInterrupted, err) && t.ContinueAfterStop(n) {
		return 0, err
	}
	return n, err
}

// acrossStops is a socket whose blocking calls go on after a stop.
type acrossStops struct{ socket.Socket }

func (s acrossStops) SendMsg(t *kernel.Task, src usermem.IOSequence, to []byte, flags int, haveDeadline bool, deadline ktime.Time, control socket.ControlMessages) (int, *syserr.Error) {
	if t.Transferred() > 0 && control.Unix.Rights != nil { // They went with the first bytes.
		control.Unix.Rights.Release(t)
		control.Unix.Rights = nil
	}
	n, err := s.Socket.SendMsg(t, src.DropFirst64(t.Transferred()), to, flags, haveDeadline, deadline, control)
	if err == syserr.ErrInterrupted && t.ContinueAfterStop(int64(n)) {
		return 0, err
	}
	return n, err
}

func (s acrossStops) RecvMsg(t *kernel.Task, dst usermem.IOSequence, flags int, haveDeadline bool, deadline ktime.Time, senderRequested bool, controlLen uint64) (int, int, linux.SockAddr, uint32, socket.ControlMessages, *syserr.Error) {
	dst = dst.DropFirst64(t.Transferred())
	n, msgFlags, sender, senderLen, control, err := s.Socket.RecvMsg(t, dst, flags, haveDeadline, deadline, senderRequested, controlLen)
	// Sockets do not say why they came back short. If it was the end of the stream, the next call says so again.
	short := err == nil && n > 0 && int64(n) < dst.NumBytes()
	if short && controlLen == 0 && msgFlags == 0 && s.waitsForAll(flags) && t.ContinueAfterStop(int64(n)) {
		return 0, msgFlags, sender, senderLen, control, syserr.ErrInterrupted
	}
	return n, msgFlags, sender, senderLen, control, err
}

func (s acrossStops) waitsForAll(flags int) bool {
	if flags&(linux.MSG_WAITALL|linux.MSG_DONTWAIT|linux.MSG_PEEK|linux.MSG_ERRQUEUE) != linux.MSG_WAITALL {
		return false
	}
	_, kind, _ := s.Type()
	return kind == linux.SOCK_STREAM
}
