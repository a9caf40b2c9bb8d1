// The node sets the agent's number of processors, so the runtime need not read or watch cgroups.
// Naming its memory mappings would take a system call for each.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command paddock-agent is the first process of every container on a Paddock node.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"

	"paddock.dev/paddock/internal/agent"
	"paddock.dev/paddock/internal/agent/copyin"
	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/archive"
)

const usage = `usage:
  serve --port N [--max-processes M]   run as a container's first process
  pack PATH                            write PATH to standard output as a tar archive
  unpack DEST                          extract a tar archive from standard input
  write PATH SIZE                      replace PATH with SIZE bytes of standard input, or leave it as it is
  append PATH SIZE                     add SIZE bytes of standard input to PATH, or leave it as it is
  copy SOURCE DEST OWNER MODE          carry out a build's COPY, with its archive on standard input`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) > 0 && args[0] == "serve":
		return serve(args[1:])
	case len(args) == 2 && args[0] == "pack":
		return archive.Pack(os.Stdout, args[1])
	case len(args) == 2 && args[0] == "unpack":
		return archive.Unpack(os.Stdin, args[1])
	case len(args) == 3 && (args[0] == "write" || args[0] == "append"):
		size, err := strconv.ParseInt(args[2], 10, 64)
		if err != nil || size < 0 {
			return fmt.Errorf("%q is not a size in bytes", args[2])
		}
		return files.Write(args[1], os.Stdin, size, args[0] == "append")
	case len(args) == 5 && args[0] == "copy":
		return copyin.Run(os.Stdin, copyin.Step{Source: args[1], Dest: args[2], Owner: args[3], Mode: args[4]})
	}
	return errors.New(usage)
}

func serve(args []string) error {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	port := flags.Int("port", 0, "the port to listen on")
	maxProcesses := flags.Int("max-processes", 0, "the RLIMIT_NPROC of each started process; 0 sets none")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *port <= 0 || *maxProcesses < 0 || flags.NArg() > 0 {
		return errors.New(usage)
	}
	return agent.Init(*port, *maxProcesses)
}
