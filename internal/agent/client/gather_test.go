package agentclient

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func TestGatherJoinsWhatArrivesDuringASend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := make([]byte, 2*batchBytes+6)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		from, to := io.Pipe()
		sending := make(chan struct{})
		go func() {
			_, _ = to.Write(want[:1])
			<-sending // Nothing more comes until the first byte is on its way.
			_, _ = to.Write(want[1:])
			to.Close()
		}()
		var got []byte
		var sizes []int
		err := gather(from, func(batch []byte) error {
			if got == nil {
				close(sending)
			}
			synctest.Wait()
			got, sizes = append(got, batch...), append(sizes, len(batch))
			return nil
		})
		if err != nil || !bytes.Equal(got, want) || !slices.Equal(sizes, []int{1, batchBytes, batchBytes, 5}) {
			t.Errorf("sent batches of %v, equal to the input: %t, and returned %v", sizes, bytes.Equal(got, want), err)
		}
	})
}

func TestGatherSendsWhatCameBeforeAFailedRead(t *testing.T) {
	var got []byte
	err := gather(io.MultiReader(bytes.NewBufferString("start"), iotest.ErrReader(io.ErrUnexpectedEOF)), func(batch []byte) error {
		got = append(got, batch...)
		return nil
	})
	if string(got) != "start" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("sent %q and returned %v", got, err)
	}
}

// The bubble fails the test if the reader is left behind.
func TestGatherStopsReadingAfterAFailedSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := gather(rand.NewChaCha8([32]byte{}), func([]byte) error {
			synctest.Wait()
			return io.ErrClosedPipe
		})
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("returned %v", err)
		}
	})
}
