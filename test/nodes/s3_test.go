package nodes

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"paddock.dev/paddock/test/harness"
)

const s3Port = 8333

// startS3 runs SeaweedFS on loopback, and gives Paddock its address and, in the environment, its keys.
func startS3() (stop func(), err error) {
	dir := filepath.Join(filepath.Dir(paddock.DataDir), "s3")
	err = errors.Join(os.Mkdir(dir, 0o700), paddock.Expose(s3Port), os.Setenv("AWS_EC2_METADATA_DISABLED", "true"),
		os.Setenv("AWS_ACCESS_KEY_ID", "test"), os.Setenv("AWS_SECRET_ACCESS_KEY", rand.Text()))
	if err != nil {
		return nil, err
	}
	paddock.Bucket = fmt.Sprintf("s3://paddock?endpoint=http://%s:%d&use_path_style=true&region=local", harness.HostIP, s3Port)
	weed := exec.Command(filepath.Join(filepath.Dir(paddock.Node()), "weed"), "-logdir="+dir, "server", "-dir="+dir, "-ip=127.0.0.1",
		"-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=512", "-volume.max=16", "-volume.minFreeSpace=0",
		"-s3", fmt.Sprint("-s3.port=", s3Port), "-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock")
	weed.Dir, weed.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := weed.Start(); err != nil {
		return nil, fmt.Errorf(`starting the S3 server (run "make sdk"): %w`, err)
	}
	return func() { _, _ = weed.Process.Kill(), weed.Wait() }, nil
}

// awaitS3 writes an object that belongs to no cluster. SeaweedFS makes the bucket for it.
func awaitS3() (err error) {
	_ = wait.PollUntilContextTimeout(context.Background(), 200*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err = putObject(foreignObject, []byte("theirs"))
		return err == nil, nil
	})
	return err
}

const foreignObject = "another-cluster/snapshots/theirs.tar"

func putObject(key string, data []byte) error {
	_, err := inBucket(bytes.NewReader(fmt.Appendf(nil, "%x\r\n%s\r\n0\r\n", len(data), data)), "put", key)
	return err
}

func inBucket(stdin io.Reader, verb, key string) ([]byte, error) {
	var said bytes.Buffer
	cmd := exec.Command(filepath.Join(paddock.Bin, "libexec", "paddock-bucket"), verb, key)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "PADDOCK_BUCKET="+paddock.Bucket), stdin, &said
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", verb, key, err, &said)
	}
	return output, nil
}
