package cli

import "github.com/spf13/cobra"

const overview = `Paddock runs sandboxes that can be paused, resumed, snapshotted and forked with their memory.

Start it on this machine with "paddock up", or on a cluster with "paddock install". The other
commands then act through the Kubernetes API, with the permissions of your kubeconfig.`

const tour = `  paddock create dev
  paddock exec -it dev -- bash
  paddock fork dev --count 2
  paddock pause dev
  paddock rm --all`

// helpTopics are the pages of "paddock help" that belong to no one command.
func helpTopics() []*cobra.Command {
	return []*cobra.Command{{
		Use:   "connecting",
		Short: "How a command chooses its cluster and namespace",
		Long: `A command uses the first of these that exists:

  1. --kubeconfig FILE
  2. $KUBECONFIG, which eval "$(paddock env)" sets
  3. the kubeconfig of "paddock up" in $PADDOCK_DATA_DIR, or else in /var/lib/paddock
  4. ~/.kube/config, or the service account of the Pod that the command runs in

If the third exists but you may not read it, the command fails instead of going on to what may be
another cluster. --context picks a context of the chosen kubeconfig, and -n a namespace.

"exec" and "cp" speak SPDY to pods/exec, so a proxy in front of the API server must pass that on.`,
	}, {
		Use:   "scripting",
		Short: "Output formats, names, exit codes and completion",
		Long: `Results go to standard output, as text for people or in the format of -o. Progress and errors go
to standard error. With -o json or yaml, "fork" prints a List, and so does "ls" unless it is given
one name.

A name may be written as dev, sandbox/dev or sandbox.agents.x-k8s.io/dev, which is what -o name
prints. A snapshot is snapshot/NAME or sandboxsnapshot.paddock.dev/NAME.

Exit codes:

  0    Success
  1    An error, explained in a line that starts with "paddock:"
  130  Interrupted. A pause, resume, fork or snapshot that has begun is still carried out
  any  From "exec", the command's own

Commands, flags, and the names of sandboxes, snapshots and templates complete in bash, zsh and fish:

  source <(paddock completion bash)`,
	}}
}
