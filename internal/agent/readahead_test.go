package agent

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/iotest"
	"time"
)

func TestReadingAheadLosesNothing(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, dialErr := net.Dial("tcp", listener.Addr().String())
	if dialErr != nil {
		t.Fatal(dialErr)
	}
	conn, err := readingAhead{listener}.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	// This is how net/http ends its background read, and it goes on only after a net.Error.
	_ = conn.SetReadDeadline(time.Unix(1, 0))
	_, err = conn.Read(make([]byte, 1))
	if _, ok := errors.AsType[*net.OpError](err); !ok || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a read past its deadline: %v", err)
	}
	_ = conn.SetReadDeadline(time.Time{})

	content := make([]byte, 3*readAheadBytes+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	go func() {
		defer client.Close()
		_, _ = client.Write(content)
	}()
	if err := iotest.TestReader(conn, content); err != nil {
		t.Errorf("%.200s", err)
	}
}
