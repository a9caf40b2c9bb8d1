// This program prepares a sandbox, and tries three commands at once, each in a fork of it.
//
//	eval "$(paddock env)"
//	go run ./examples/client
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	paddock "paddock.dev/paddock/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return err
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return err
	}
	sandboxes, err := paddock.NewForConfig(config)
	if err != nil {
		return err
	}

	// The time to live cleans up if this program is killed.
	sb, err := sandboxes.Create(ctx, types.NamespacedName{Namespace: namespace}, paddock.CreateOptions{TTL: 10 * time.Minute})
	if err != nil {
		return err
	}
	parent := types.NamespacedName{Namespace: namespace, Name: sb.Name}
	defer func() { err = errors.Join(err, sandboxes.Delete(ctx, parent)) }()
	if err := sandboxes.WriteFile(ctx, parent, "/tmp/words", []byte("pear\napple\nfig\n"), paddock.WriteOptions{}); err != nil {
		return err
	}

	// Each command rewrites the file, and sees nothing of the others.
	commands := []string{"sort -o /tmp/words /tmp/words", "sed -i /p/d /tmp/words", "echo plum >>/tmp/words"}
	forks, err := sandboxes.Fork(ctx, parent, paddock.ForkOptions{Count: int32(len(commands)), Lease: 10 * time.Minute})
	if err != nil {
		return err
	}
	var group errgroup.Group
	for i, command := range commands {
		fork := types.NamespacedName{Namespace: namespace, Name: forks[i].SandboxID}
		group.Go(func() error {
			var words strings.Builder
			code, err := sandboxes.Exec(ctx, fork, paddock.Command{Args: []string{"sh", "-c", command + " && cat /tmp/words"}, Stdout: &words})
			if err == nil {
				fmt.Printf("%s: exit code %d, %s\n", command, code, strings.Fields(words.String()))
			}
			return errors.Join(err, sandboxes.Delete(ctx, fork))
		})
	}
	return group.Wait()
}
