package agent

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

const readAheadBytes = 256 << 10

// readAheadBuffers are lent only while they hold something, so a quiet connection costs none.
var readAheadBuffers = sync.Pool{New: func() any { return new([readAheadBytes]byte) }}

// readingAhead makes connections take all that has arrived in one system call. net/http would make
// two or three for each chunk of a body, and in gVisor they cost far more than a copy.
type readingAhead struct {
	net.Listener
}

func (l readingAhead) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	raw, err := tcp.SyscallConn()
	return &readAheadConn{writeSide: tcp, raw: raw}, err
}

// writeSide is a TCP connection without WriteTo, which would skip what has been read ahead.
type writeSide interface {
	net.Conn
	io.ReaderFrom
	CloseWrite() error
}

type readAheadConn struct {
	writeSide
	raw syscall.RawConn

	mu     sync.Mutex
	buffer *[readAheadBytes]byte
	unread []byte
}

func (c *readAheadConn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unread) == 0 {
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		readAheadBuffers.Put(c.buffer)
		c.buffer, c.unread = nil, nil
	}
	return n, nil
}

// fill waits until something is unread, or fails.
func (c *readAheadConn) fill() error {
	var readErr error
	err := c.raw.Read(func(fd uintptr) bool {
		buffer := readAheadBuffers.Get().(*[readAheadBytes]byte)
		var n int
		if n, readErr = syscall.Read(int(fd), buffer[:]); n > 0 {
			c.buffer, c.unread = buffer, buffer[:n]
		} else {
			readAheadBuffers.Put(buffer)
		}
		return !errors.Is(readErr, syscall.EAGAIN)
	})
	switch {
	case err != nil:
		return err
	case readErr != nil:
		return os.NewSyscallError("read", readErr)
	case len(c.unread) == 0:
		return io.EOF
	}
	return nil
}
