package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
)

var poolKind = &kind{
	gvk:      extv1.GroupVersion.WithKind("SandboxWarmPool"),
	singular: "pool", plural: "pools", resource: "sandboxwarmpools",
	empty: &extv1.SandboxWarmPool{}, emptyList: &extv1.SandboxWarmPoolList{},
}

func newPoolCommand(p *program) *cobra.Command {
	return newKindCommand(p, poolKind, "Manage pools of sandboxes that are started in advance", poolCells, newPoolCreateCommand(p), newPoolScaleCommand(p))
}

func newPoolCreateCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "create NAME --template T [--size N]",
		Short:             "Make a pool, and wait until it is full",
		Example:           "  paddock pool create python --template python --size 10",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var templateName string
	cmd.Flags().Var(&nameValue{templateKind, &templateName}, "template", "template of the sandboxes")
	utilruntime.Must(cmd.MarkFlagRequired("template"))
	completeFlag(cmd, "template", p.completeNames(templateKind))
	size := cmd.Flags().Int32("size", 1, "number of sandboxes to keep ready")
	return p.onObject(poolKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		pool, err := c.verbs.CreatePool(ctx, key, templateName, *size)
		if err != nil {
			return nil, "", err
		}
		return p.awaitFull(ctx, c, pool, "created")
	})
}

func newPoolScaleCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scale NAME --size N",
		Short:   "Change the size of a pool, and wait until it has that size",
		Example: "  paddock pool scale python --size 50",
	}
	size := cmd.Flags().Int32("size", 0, "number of sandboxes to keep ready")
	utilruntime.Must(cmd.MarkFlagRequired("size"))
	return p.onObject(poolKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		pool, err := c.verbs.ScalePool(ctx, key, *size)
		if err != nil {
			return nil, "", err
		}
		return p.awaitFull(ctx, c, pool, "scaled")
	})
}

// awaitFull waits until a pool is full, and returns it with a line that says what was done to it.
func (p *program) awaitFull(ctx context.Context, c *cluster, pool *extv1.SandboxWarmPool, done string) (client.Object, string, error) {
	progress := newProgress(p.ErrOut)
	defer progress.clear()
	pool, err := c.verbs.WaitPool(ctx, pool, func(pool *extv1.SandboxWarmPool) { progress.show("Ready: " + readyOfSize(pool)) })
	return pool, ref{poolKind, pool.Name}.did(fmt.Sprintf("%s, %d ready", done, pool.Status.ReadyReplicas)), err
}

func poolCells(pool *extv1.SandboxWarmPool) []cell {
	var reason string
	if ready := meta.FindStatusCondition(pool.Status.Conditions, extv1.PoolConditionReady); ready != nil {
		reason = ready.Reason
	}
	return []cell{{"READY", readyOfSize(pool)}, {"STATE", reason}, {"TEMPLATE", pool.Spec.TemplateRef.Name}}
}

func readyOfSize(pool *extv1.SandboxWarmPool) string {
	return fmt.Sprintf("%d/%d", pool.Status.ReadyReplicas, ptr.Deref(pool.Spec.Replicas, 1))
}

func newClaimCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "claim POOL",
		Short: "Take a sandbox from a pool, and print its name",
		Long: `Take a sandbox from a pool, and print its name once commands can run in it.

An empty pool starts one cold. The sandbox never returns to the pool: "paddock rm" deletes it.`,
		Example: `  name=$(paddock claim python --ttl 10m)
  paddock exec "$name" -- python3 --version`,
	}
	var ttl time.Duration
	cmd.Flags().Var((*ttlValue)(&ttl), "ttl", "delete the sandbox after this long, such as 10m or 2h (default: never)")
	return p.onObject(poolKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		request := paddock.NewClaim(key)
		if ttl > 0 {
			end := agentsv1.DeleteAt(time.Now().Add(ttl)).ShutdownTime
			request.Spec.Lifecycle = &extv1.Lifecycle{ShutdownTime: end, ShutdownPolicy: extv1.ShutdownPolicyDelete}
		}
		claim, err := c.verbs.Claim(ctx, request)
		if err != nil {
			return nil, "", err
		}
		name := claim.Status.SandboxStatus.Name
		return c.object(ref{sandboxKind, name}), name, nil
	})
}
