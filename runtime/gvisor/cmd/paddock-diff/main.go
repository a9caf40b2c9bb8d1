// Command paddock-diff reads a filediff.Request from standard input, and writes its Result, both as JSON.
// It is a program of its own because what it reads comes from sandboxes' kernels, which are not trusted.
package main

import (
	"encoding/json"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/runtime/gvisor/filediff"
)

// maxHeapBytes is room for several million files.
const maxHeapBytes = 4 << 30

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxHeapBytes, Max: maxHeapBytes}); err != nil {
		return err
	}
	var request filediff.Request
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	result, err := filediff.Diff(request)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
