// Command paddock runs Paddock and works with its sandboxes.
package main

import (
	"os"

	"paddock.dev/paddock/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
