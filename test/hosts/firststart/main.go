// Command firststart makes a data directory for a virtual machine, by starting and stopping Paddock
// on the host. Under emulation, unpacking the base image alone would take minutes.
//
//	firststart DATA_DIR
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"paddock.dev/paddock/test/harness"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: firststart DATA_DIR")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(dataDir string) (err error) {
	p, err := harness.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close(false)) }()
	p.DataDir = dataDir
	if err := p.Start(); err != nil {
		return err
	}
	// Otherwise the machine would start the sandboxes that are kept warm for E2B.
	scale := p.Command(context.Background(), "kubectl", "scale", "sandboxwarmpools", "--all", "--replicas=0")
	if output, err := scale.CombinedOutput(); err != nil {
		return fmt.Errorf("emptying the warm pool: %w: %s", err, output)
	}
	return nil
}
