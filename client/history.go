package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

// listTimeout keeps a node that is down from hiding the rest of a history.
const listTimeout = 5 * time.Second

var errNeedsServer = errors.New("checkpoints are on the nodes, which only Paddock's server reaches, and the kubeconfig names another server")

// WithNodes returns a Client for Paddock's server, which asks the nodes about checkpoints. Any other
// Client asks that server.
func (c *Client) WithNodes(nodes *nodeapi.Dialer) *Client {
	with := *c
	with.nodes = nodes
	return &with
}

// callServer has Paddock's server carry out a verb.
func (c *Client) callServer(ctx context.Context, key client.ObjectKey, verb string, options, result any) error {
	if c.config == nil {
		return errNeedsServer
	}
	config := rest.CopyConfig(c.config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &agentsv1.GroupVersion, serializer.NewCodecFactory(kube.Scheme).WithoutConversion()
	server, err := rest.RESTClientFor(config)
	if err != nil {
		return err
	}
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	reply := server.Post().Namespace(key.Namespace).Resource("sandboxes").Name(key.Name).SubResource(verb).Body(body).Do(ctx)
	if err := reply.Error(); isAboutName(err, key) {
		// That is also the API server's answer for a subresource that it does not know.
		if _, getErr := c.get(ctx, key); getErr == nil {
			return errNeedsServer
		}
		return err
	} else if err != nil {
		return err
	}
	text, _ := reply.Raw()
	return json.Unmarshal(text, result)
}

// isAboutName reports whether an error says no more than that a sandbox does not exist.
func isAboutName(err error, key client.ObjectKey) bool {
	return apierrors.IsNotFound(err) && (apierrors.IsUnexpectedServerError(err) || err.Error() == apierrors.NewNotFound(agentsv1.Resource("sandboxes"), key.Name).Error())
}

// History lists a sandbox's checkpoints, its named snapshots and its forks. It needs Paddock's server.
func (c *Client) History(ctx context.Context, key client.ObjectKey) (*agentsv1.SandboxHistoryResult, error) {
	result := &agentsv1.SandboxHistoryResult{APIVersion: agentsv1.GroupVersion.String(), Kind: "SandboxHistoryResult"}
	if c.nodes == nil {
		return result, c.callServer(ctx, key, "history", agentsv1.SandboxHistoryOptions{}, result)
	}
	sb, err := c.get(ctx, key)
	if err != nil {
		return nil, err
	}
	var snaps paddockv1.SandboxSnapshotList
	var sandboxes agentsv1.SandboxList
	options := []client.ListOption{client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy}
	if err := errors.Join(c.cached.List(ctx, &snaps, options...), c.cached.List(ctx, &sandboxes, options...)); err != nil {
		return nil, err
	}
	checkpoints, unreachable := c.checkpoints(ctx, sb)
	result.Points, result.UnreachableNodes = timeline(sb, checkpoints, snaps.Items, sandboxes.Items), unreachable
	return result, nil
}

// checkpoints returns a sandbox's, oldest first.
func (c *Client) checkpoints(ctx context.Context, sb *agentsv1.Sandbox) (points []agentsv1.Point, unreachable []string) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, node := range sb.Status.CheckpointNodes {
		asking.Go(func() {
			found, err := c.nodes.Checkpoints(ctx, node, sb)
			mu.Lock()
			defer mu.Unlock()
			if points = append(points, found...); err != nil && !errors.Is(err, nodeapi.ErrNodeGone) {
				unreachable = append(unreachable, node)
			}
		})
	}
	asking.Wait()
	slices.SortStableFunc(points, byTime)
	slices.Sort(unreachable)
	return points, unreachable
}

func byTime(a, b agentsv1.Point) int { return a.Time.Compare(b.Time.Time) }

// timeline adds a sandbox's snapshots and forks to its checkpoints. A snapshot takes the place of the
// checkpoint that was made of it.
func timeline(sb *agentsv1.Sandbox, checkpoints []agentsv1.Point, snaps []paddockv1.SandboxSnapshot, sandboxes []agentsv1.Sandbox) []agentsv1.Point {
	var own []*paddockv1.SandboxSnapshot
	for i := range snaps {
		if snap := &snaps[i]; isSnapshotOf(snap, sb) && snap.Captured() && snap.Status.CapturedAt != nil {
			own = append(own, snap)
		}
	}
	slices.SortStableFunc(own, func(a, b *paddockv1.SandboxSnapshot) int {
		return a.Status.CapturedAt.Compare(b.Status.CapturedAt.Time)
	})
	points, layers := append([]agentsv1.Point{}, checkpoints...), paddockv1.LayerCounts{}
	for _, snap := range own {
		p := agentsv1.Point{
			Type: agentsv1.PointSnapshot, Name: snap.Name, Time: metav1.NewMicroTime(snap.Status.CapturedAt.Time),
			FilesOnly: snap.Spec.FilesOnly || snap.Status.FilesOnly, SizeBytes: snap.Status.SizeBytes, AddedBytes: layers.Add(snap),
		}
		same := slices.IndexFunc(points, func(c agentsv1.Point) bool {
			return c.Type == agentsv1.PointCheckpoint && c.SizeBytes == p.SizeBytes && c.Time.Truncate(time.Second).Equal(p.Time.Time)
		})
		if same >= 0 {
			p.Time, p.AddedBytes = points[same].Time, points[same].AddedBytes
			if points[same].Reason == agentsv1.CheckpointSnapshot && snap.Spec.Checkpoint == nil {
				points = slices.Delete(points, same, same+1)
			} else {
				p.AddedBytes = 0
			}
		}
		points = append(points, p)
	}
	for i := range sandboxes {
		if fork := &sandboxes[i]; isForkOf(fork, sb) && fork.DeletionTimestamp == nil {
			// Its time is rounded down to a second, and must not put it before the checkpoint that it came from.
			made := fork.CreationTimestamp.Add(time.Second - time.Microsecond)
			points = append(points, agentsv1.Point{Type: agentsv1.PointFork, Name: fork.Name, Time: metav1.NewMicroTime(made)})
		}
	}
	slices.SortStableFunc(points, byTime)
	return points
}

// FindCheckpoint returns the one that a selector chooses. It is for a Client from WithNodes.
func (c *Client) FindCheckpoint(ctx context.Context, sb *agentsv1.Sandbox, selector paddockv1.CheckpointSelector) (agentsv1.Point, error) {
	points, unreachable := c.checkpoints(ctx, sb)
	found, why := selectCheckpoint(points, selector)
	switch {
	case len(unreachable) > 0 && (why != "" || selector.ID == ""):
		return found, failure("find a checkpoint of", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, fmt.Sprintf("node %q may have it, and does not answer", unreachable[0]))
	case why != "":
		return found, failure("find a checkpoint of", sb.Name, paddockv1.SnapshotReasonCheckpointNotFound, why)
	}
	return found, nil
}

// selectCheckpoint says why if none of points, which are oldest first, is the one.
func selectCheckpoint(points []agentsv1.Point, selector paddockv1.CheckpointSelector) (_ agentsv1.Point, why string) {
	for _, p := range slices.Backward(points) {
		if p.Name == selector.ID || selector.Time != nil && !p.Time.After(selector.Time.Time) {
			return p, ""
		}
	}
	switch {
	case selector.Time == nil:
		why = fmt.Sprintf(`it has no checkpoint %s; "paddock history" lists those that are kept`, selector.ID)
	case len(points) == 0:
		why = "it has no checkpoint yet"
	default:
		why = fmt.Sprintf("it has no checkpoint from %s or before: its oldest is from %s",
			selector.Time.UTC().Format(time.RFC3339), points[0].Time.UTC().Format(time.RFC3339))
	}
	return agentsv1.Point{}, why
}

// Checkpoint saves a running sandbox in its history, and returns once that is on disk. It makes no write to
// the API server, and no new checkpoint if nothing has changed. It needs Paddock's server.
func (c *Client) Checkpoint(ctx context.Context, key client.ObjectKey) (agentsv1.Point, error) {
	if c.nodes == nil {
		var result agentsv1.SandboxCheckpointResult
		err := c.callServer(ctx, key, "checkpoint", agentsv1.SandboxCheckpointOptions{}, &result)
		return result.Checkpoint, err
	}
	sb, err := c.get(ctx, key)
	if err == nil {
		sb, err = c.await(ctx, sb, func(sb *agentsv1.Sandbox) (bool, error) {
			if sb.Suspended() {
				return false, failure("checkpoint", sb.Name, agentsv1.SandboxReasonSuspended, "it is not running")
			}
			return savable("checkpoint", sb)
		})
	}
	if err != nil {
		return agentsv1.Point{}, err
	}
	taken, err := c.nodes.Checkpoint(ctx, sb)
	switch {
	case apierrors.IsConflict(err):
		err = failure("checkpoint", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, err.Error())
	case apierrors.IsBadRequest(err):
		err = failure("checkpoint", sb.Name, paddockv1.SnapshotReasonCaptureFailed, err.Error())
	}
	return taken, err
}
