package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/testenv"
)

func mount(t *testing.T, dir string) string {
	target := t.TempDir()
	if err := Mount(t.Context(), dir, target); err != nil {
		t.Error(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
	return target
}

func TestSizeHoldsAndDataLasts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pv")
	testenv.Must(t, Create(t.Context(), dir, MinSize))
	first := mount(t, dir)
	testenv.Must(t, os.WriteFile(filepath.Join(first, "kept"), []byte("kept"), 0o600))
	if err := os.WriteFile(filepath.Join(first, "big"), make([]byte, MinSize), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("overfilling: %v", err)
	}
	testenv.Must(t, unix.Unmount(first, 0))

	testenv.Must(t, Create(t.Context(), dir, MinSize))
	if data, err := os.ReadFile(filepath.Join(mount(t, dir), "kept")); string(data) != "kept" {
		t.Errorf("read %q, %v", data, err)
	}
}

func TestMountsShareOneDeviceThatGoesWithTheLast(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pv")
	testenv.Must(t, Create(t.Context(), dir, MinSize))
	targets := make([]string, 8)
	var mounting sync.WaitGroup
	for i := range targets {
		mounting.Go(func() { targets[i] = mount(t, dir) })
	}
	mounting.Wait()
	devices := map[uint64]bool{}
	for _, target := range targets {
		var st unix.Stat_t
		testenv.Must(t, errors.Join(unix.Stat(target, &st), unix.Unmount(target, 0)))
		devices[st.Dev] = true
	}
	if len(devices) != 1 {
		t.Errorf("%d devices", len(devices))
	}
	image, err := os.Open(filepath.Join(dir, imageFile))
	testenv.Must(t, err)
	defer image.Close()
	testenv.Eventually(t, func() error {
		device, err := attached(image)
		if device != nil {
			return errors.Join(fmt.Errorf("%s is still attached", device.Name()), device.Close())
		}
		return err
	})
}
