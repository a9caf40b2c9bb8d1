package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
)

const (
	// A spec from a file has its own field manager, so that an install without a file keeps the last spec.
	installOwner = "paddock-install"
	specOwner    = "paddock-install-file"

	pollInterval = 250 * time.Millisecond
)

// ErrInUse means that uninstalling would lose what users have made.
var ErrInUse = errors.New("the cluster still has")

// Client installs and uninstalls with its caller's own permissions.
type Client struct {
	Kube client.Client
	// Progress is told what is being waited for, whenever that changes.
	Progress func(string)
}

// Get returns the cluster's Installation, or nil.
func (c Client) Get(ctx context.Context) (*paddockv1.Installation, error) {
	inst, err := kube.Find[paddockv1.Installation](ctx, c.Kube, "", paddockv1.InstallationName)
	if isAbsent(err) {
		return nil, nil
	}
	return inst, err
}

// Install applies Manifests, and returns once the operator in image has rolled everything out.
func (c Client) Install(ctx context.Context, image string, custom io.Reader) (inst *paddockv1.Installation, err error) {
	all, err := Manifests(image, custom)
	if err == nil {
		err = c.refuseOneMachine(ctx)
	}
	if err != nil {
		return nil, err
	}
	// The CRD comes first and the Installation next, so that a bad spec starts no operator.
	crd, operator, wanted, owner := all[0], all[1:len(all)-1], all[len(all)-1], installOwner
	if custom != nil {
		owner = specOwner
	}
	if err := applyObject(ctx, c.Kube, crd, installOwner); err != nil {
		return nil, err
	}
	err = c.await(ctx, func() (string, error) {
		if err := applyObject(ctx, c.Kube, wanted, owner); !isAbsent(err) {
			return "", err
		}
		return "waiting for the API server to serve Installations", nil
	})
	for _, obj := range operator {
		if err == nil {
			err = applyObject(ctx, c.Kube, obj, installOwner)
		}
	}
	if err != nil {
		return nil, err
	}
	err = c.await(ctx, func() (string, error) {
		var pods corev1.PodList
		inst, err = c.Get(ctx)
		if err := errors.Join(err, c.Kube.List(ctx, &pods, client.InNamespace(deploy.Namespace), client.MatchingLabels{componentLabel: operatorName})); err != nil {
			return "", err
		}
		return installing(inst, image, pods.Items)
	})
	return inst, err
}

// refuseOneMachine keeps an operator out of "paddock up", whose kubeconfig the CLI prefers.
func (c Client) refuseOneMachine(ctx context.Context) error {
	var nodes corev1.NodeList
	err := c.Kube.List(ctx, &nodes, client.Limit(100))
	if len(nodes.Items) > 0 && nodes.Continue == "" && !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Labels[paddockv1.NodeLabel] == "" }) {
		return errors.New(`this cluster has only Paddock nodes, as under "paddock up": point KUBECONFIG at one that has a kubelet`)
	}
	return err
}

// installing says what an install still waits for, or why it cannot go on.
func installing(inst *paddockv1.Installation, image string, operators []corev1.Pod) (string, error) {
	if inst == nil || inst.DeletionTimestamp != nil {
		return "", errors.New(`the Installation is being deleted: finish with "paddock uninstall" first`)
	}
	s := &inst.Status
	progressing, degraded := s.Condition(paddockv1.ConditionProgressing), s.Condition(paddockv1.ConditionDegraded)
	switch {
	case s.OperatorImage != image || s.ObservedGeneration != inst.Generation:
		return cmp.Or(podProblem(operators, operatorName), "waiting for the operator"), nil
	case degraded.Reason == reasonDowngrade || degraded.Reason == reasonOtherController:
		return "", errors.New(degraded.Message)
	case s.Phase == paddockv1.PhaseDeployed && progressing.Status == metav1.ConditionFalse:
		return "", nil
	}
	return fmt.Sprintf("%s: %s", s.Phase, cmp.Or(degraded.Message, progressing.Message)), nil
}

// Uninstall removes Paddock from the cluster and its hosts. Unless deleteSandboxes is set, it
// returns ErrInUse while there are sandboxes, snapshots or volumes.
func (c Client) Uninstall(ctx context.Context, deleteSandboxes bool) error {
	inst, err := c.Get(ctx)
	if err != nil {
		return err
	}
	if inst != nil {
		if err := c.deleteInstallation(ctx, inst, deleteSandboxes); err != nil {
			return err
		}
	} else if found, err := c.hasOperator(ctx); !found {
		return cmp.Or(err, errors.New(`this cluster has no Paddock that "paddock install" put there`))
	}
	all, err := Manifests("", nil)
	if err := errors.Join(err, c.deleteRequests(ctx)); err != nil {
		return err
	}
	// The CRD goes last, so that an interrupted uninstall can be detected.
	for _, obj := range slices.Backward(all[:len(all)-1]) {
		if err := deleteObject(ctx, c.Kube, obj); err != nil {
			return err
		}
		err := c.await(ctx, func() (string, error) {
			if err := c.Kube.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
				return "", client.IgnoreNotFound(err)
			}
			return "removing " + describe(obj), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteRequests deletes the nodes' certificate requests, which would stay for up to a day.
func (c Client) deleteRequests(ctx context.Context) error {
	var requests certificatesv1.CertificateSigningRequestList
	err := c.Kube.List(ctx, &requests)
	for _, request := range requests.Items {
		if request.Spec.Username == nodeAccount {
			err = errors.Join(err, client.IgnoreNotFound(c.Kube.Delete(ctx, &request)))
		}
	}
	return err
}

// hasOperator reports whether Install made the CRD. "paddock up" has the CRD and the namespace too.
func (c Client) hasOperator(ctx context.Context) (bool, error) {
	crd := metadataOf(crdGVK)
	err := c.Kube.Get(ctx, client.ObjectKey{Name: installationCRD}, crd)
	return crd.Labels[componentLabel] == operatorName, client.IgnoreNotFound(err)
}

func (c Client) deleteInstallation(ctx context.Context, inst *paddockv1.Installation, deleteSandboxes bool) error {
	err := c.await(ctx, func() (string, error) {
		held, err := inUse(ctx, c.Kube)
		switch {
		case held == "" || err != nil:
			return "", err
		case !deleteSandboxes:
			return "", fmt.Errorf("%w %s", ErrInUse, held)
		}
		return "deleting " + held, deleteState(ctx, c.Kube)
	})
	if err == nil {
		err = client.IgnoreNotFound(c.Kube.Delete(ctx, inst))
	}
	if err != nil {
		return err
	}
	return c.await(ctx, func() (string, error) {
		inst, err := c.Get(ctx)
		if inst == nil {
			return "", err
		}
		s := &inst.Status
		return "Deleting: " + cmp.Or(s.Condition(paddockv1.ConditionDegraded).Message, s.Condition(paddockv1.ConditionProgressing).Message, "waiting for the operator"), nil
	})
}

// await calls check until that has nothing more to wait for.
func (c Client) await(ctx context.Context, check func() (waiting string, err error)) error {
	var last string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		waiting, err := check()
		if waiting != "" && waiting != last {
			last = waiting
			c.Progress(waiting)
		}
		return waiting == "", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out: %s", last)
	}
	return err
}
