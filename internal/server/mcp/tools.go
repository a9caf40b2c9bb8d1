package mcp

import (
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
)

// tools has a method for each tool.
type tools struct {
	kube  client.WithWatch
	verbs *paddock.Client
}

func addTools(s *sdk.Server, t tools) {
	yes, no := new(true), new(false)
	var (
		reads    = sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: no, OpenWorldHint: no}
		makes    = sdk.ToolAnnotations{DestructiveHint: no, OpenWorldHint: no}
		switches = sdk.ToolAnnotations{IdempotentHint: true, DestructiveHint: no, OpenWorldHint: no}
		writes   = sdk.ToolAnnotations{DestructiveHint: yes, OpenWorldHint: no}
		deletes  = sdk.ToolAnnotations{IdempotentHint: true, DestructiveHint: yes, OpenWorldHint: no}
		anything = sdk.ToolAnnotations{DestructiveHint: yes, OpenWorldHint: yes}
	)
	add(s, "create", makes, t.create,
		"Start a sandbox, and return once commands can run in it. With no arguments it is Debian with bash, python3, git and curl.")
	add(s, "run", anything, t.run,
		"Run a shell command in a sandbox, and return its exit code and output. Each call is a new shell with no input, "+
			"so cd and export do not carry over, but files and background processes do. "+
			"Start a server or a long job as `nohup CMD >/tmp/log 2>&1 &`. Of long output, only the start and the end are returned.")
	add(s, "read_file", reads, t.readFile,
		"Read a file in a sandbox. A long file comes in parts: while the result has next_offset, pass that as offset to read on. "+
			"To list or search files, use run.")
	add(s, "write_file", writes, t.writeFile,
		"Write a file in a sandbox, replacing what it held. Missing directories are made. Write more than 1 MiB in parts, with append.")
	add(s, "snapshot", makes, t.snapshot,
		"Save a sandbox's files, memory and running processes while it carries on. "+
			"Pass the snapshot's name to create to start from that moment, as often as you like. It is kept until delete_snapshot.")
	add(s, "fork", makes, t.fork,
		"Make independent running copies of a sandbox, each with its files, memory and processes, to try several things from one state. "+
			"The original is not changed.")
	add(s, "pause", switches, t.pause,
		"Stop a sandbox and keep its files, memory and processes on disk until resume. Its network connections are lost. "+
			"One that these tools made does not expire while it is paused.")
	add(s, "resume", switches, t.resume,
		"Start a paused sandbox where it stopped, and return once commands can run in it. For one that is starting, this waits.")
	add(s, "list", reads, t.list, "List sandboxes by name, with their states.")
	add(s, "list_snapshots", reads, t.listSnapshots, "List the snapshots that create can start from.")
	add(s, "delete", deletes, t.delete,
		"Delete a sandbox with its files and processes, for good. Its forks and snapshots stay.")
	add(s, "delete_snapshot", deletes, t.deleteSnapshot,
		"Delete a snapshot for good. Sandboxes that have started from it stay.")
}
