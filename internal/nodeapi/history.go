package nodeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// The routes of a node's checkpoints, which take and give JSON.
const (
	HistoriesRoute     = "GET /history"
	HistoryRoute       = "GET /history/{namespace}/{name}/{uid}"
	RemoveHistoryRoute = "DELETE /history/{namespace}/{name}/{uid}"
	CheckpointRoute    = "POST /history/{namespace}/{name}/{uid}/{pod}"
	DiffRoute          = "POST /diff/{namespace}"

	// maxReplyBytes is several times the largest diff.
	maxReplyBytes = 64 << 20
)

// ErrNodeGone means that the Node has been deleted.
var ErrNodeGone = errors.New("no longer exists")

// History says that a node has checkpoints of a Sandbox.
type History struct {
	Namespace, Name string
	UID             types.UID
	Newest          time.Time
}

// Histories lists those of a node.
func (d *Dialer) Histories(ctx context.Context, node string) (all []History, _ error) {
	err := d.call(ctx, node, http.MethodGet, route("/history"), nil, &all)
	return all, err
}

// RemoveHistory fails with a conflict while the Sandbox has a Pod on the node.
func (d *Dialer) RemoveHistory(ctx context.Context, node string, h History) error {
	return d.call(ctx, node, http.MethodDelete, route("/history", h.Namespace, h.Name, string(h.UID)), nil, new(struct{}))
}

// Checkpoints returns those that a node has of a Sandbox, oldest first.
func (d *Dialer) Checkpoints(ctx context.Context, node string, sb *agentsv1.Sandbox) (points []agentsv1.Point, _ error) {
	err := d.call(ctx, node, http.MethodGet, route("/history", sb.Namespace, sb.Name, string(sb.UID)), nil, &points)
	for i := range points {
		points[i].NodeName = node
	}
	return points, err
}

// Checkpoint has a running Sandbox's node take one. It fails with a conflict if the Pod has ended.
func (d *Dialer) Checkpoint(ctx context.Context, sb *agentsv1.Sandbox) (point agentsv1.Point, _ error) {
	err := d.call(ctx, sb.Status.NodeName, http.MethodPost, route("/history", sb.Namespace, sb.Name, string(sb.UID), string(sb.Status.PodUID)), nil, &point)
	point.NodeName = sb.Status.NodeName
	return point, err
}

// DiffRequest compares two saved states of one namespace.
type DiffRequest struct {
	From, To State
	// The rest is as in agentsv1.SandboxDiffOptions.
	Path             string
	FromImage, Patch bool
}

// State is a snapshot that is assigned to the node, or else a Sandbox's checkpoint there.
type State struct {
	Snapshot string

	Sandbox    string
	SandboxUID types.UID
	Checkpoint string
}

// Diff asks a node that has both states.
func (d *Dialer) Diff(ctx context.Context, node, namespace string, request DiffRequest) (*agentsv1.SandboxDiffResult, error) {
	result := &agentsv1.SandboxDiffResult{}
	return result, d.call(ctx, node, http.MethodPost, route("/diff", namespace), request, result)
}

// call returns a node's refusal as a Kubernetes error with its code.
func (d *Dialer) call(ctx context.Context, node, method string, target *url.URL, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	err = d.send(ctx, d.oneRequest(), node, method, target, bytes.NewReader(body), func(r io.Reader) error {
		return decodeInto(reply)(io.LimitReader(r, maxReplyBytes))
	})
	if refusal, ok := errors.AsType[*statusError](err); ok {
		status := apierrors.NewGenericServerResponse(refusal.code, "", agentsv1.Resource("sandboxes"), "", "", 0, false)
		status.ErrStatus.Message = refusal.message
		return status
	} else if apierrors.IsNotFound(err) {
		return fmt.Errorf("node %s %w", node, ErrNodeGone)
	} else if err != nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("reaching node %s: %v", node, err))
	}
	return nil
}
