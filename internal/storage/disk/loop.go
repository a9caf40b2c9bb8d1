package disk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

// loopDevice opens the loop device of an image, attaching one if it has none.
//
// Two devices on one image would corrupt it, and a sandbox can outlive the process that attached
// its device. So the kernel keeps the record: a device holds the open file that it was given, and
// with it an flock, for exactly as long as it is attached.
func loopDevice(ctx context.Context, image string) (device *os.File, err error) {
	file, err := os.OpenFile(image, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// It takes a second try only if a device is being attached or detached at this moment.
	err = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		switch err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			device, err = attach(file)
		case errors.Is(err, unix.EWOULDBLOCK):
			device, err = attached(file)
		}
		return device != nil, err
	})
	return device, err
}

// attach returns nil if someone else took the free device first.
func attach(image *os.File) (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, fmt.Errorf("finding a free loop device: %w", err)
	}
	device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", number), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	switch err := unix.IoctlLoopConfigure(int(device.Fd()), &config); {
	case errors.Is(err, unix.EBUSY):
		return nil, device.Close()
	case err != nil:
		return nil, errors.Join(fmt.Errorf("configuring %s: %w", device.Name(), err), device.Close())
	}
	return device, nil
}

// attached opens the device that image is attached to, or returns nil.
func attached(image *os.File) (*os.File, error) {
	var want unix.Stat_t
	if err := unix.Fstat(int(image.Fd()), &want); err != nil {
		return nil, err
	}
	entries, err := filepath.Glob("/sys/block/loop*/loop/backing_file")
	if err != nil {
		return nil, err
	}
	// The rest of the path depends on the mount namespace in which the device was attached.
	suffix := filepath.Join(filepath.Base(filepath.Dir(image.Name())), imageFile) + "\n"
	for _, entry := range entries {
		if backing, _ := os.ReadFile(entry); !strings.HasSuffix(string(backing), suffix) {
			continue
		}
		device, err := os.Open(filepath.Join("/dev", filepath.Base(filepath.Dir(filepath.Dir(entry)))))
		if err != nil {
			continue // It is being detached.
		}
		// An open device stays attached, so what it says now remains true.
		if info, err := unix.IoctlLoopGetStatus64(int(device.Fd())); err == nil && info.Device == want.Dev && info.Inode == want.Ino {
			return device, nil
		}
		device.Close()
	}
	return nil, nil
}
