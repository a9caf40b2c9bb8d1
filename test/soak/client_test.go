package soak

import (
	"context"
	_ "embed" // For the program in each sandbox.
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
	"paddock.dev/paddock/test/soak/model"
)

const (
	namespace = "default"
	// The pool has fewer members than there are clients, so that claims compete.
	poolName, poolSize = "ledger", 2
)

//go:embed ledger.pl
var ledger string

var errPaused = errors.New("it is paused")

// serverClient calls Paddock's server. What it has no URL for is done as the CLI does it.
type serverClient struct {
	client.WithWatch
	verbs   *paddock.Client
	rest    rest.Interface
	paddock *harness.Paddock
}

func newServerClient(p *harness.Paddock) (*serverClient, error) {
	api, err := kubernetes.NewForConfig(p.Config)
	if err != nil {
		return nil, err
	}
	return &serverClient{WithWatch: p.Client, verbs: paddock.New(p.Client), rest: api.RESTClient(), paddock: p}, nil
}

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func ledgerCommand() []string { return []string{"perl", "-e", ledger} }

func ledgerLimits() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("48Mi")}}
}

// clear returns once no Pod is left of the pool that "paddock up" fills in its own time.
func (c *serverClient) clear(ctx context.Context) error {
	if err := c.verbs.DeletePool(ctx, key(paddock.BaseTemplate)); err != nil {
		return err
	}
	return eventually(ctx, poll, func(ctx context.Context) error {
		var sandboxes agentsv1.SandboxList
		var pods corev1.PodList
		err := errors.Join(c.List(ctx, &sandboxes), c.List(ctx, &pods))
		if left := len(sandboxes.Items) + len(pods.Items); left > 0 {
			return fmt.Errorf("%d Sandboxes and Pods are left", left)
		}
		return err
	})
}

func (c *serverClient) createPool(ctx context.Context) error {
	template := &extv1.SandboxTemplate{Namespace: namespace, Name: poolName}
	template.Spec.PodTemplate.Spec = paddock.ImagePod("", ledgerCommand())
	template.Spec.PodTemplate.Spec.Containers[0].Resources = ledgerLimits()
	if err := c.Create(ctx, template); err != nil {
		return err
	}
	pool, err := c.verbs.CreatePool(ctx, key(poolName), poolName, poolSize)
	if err == nil {
		_, err = c.verbs.WaitPool(ctx, pool, nil)
	}
	return err
}

func (c *serverClient) deletePool(ctx context.Context) error {
	if err := c.verbs.DeletePool(ctx, key(poolName)); err != nil {
		return err
	}
	return eventually(ctx, poll, func(ctx context.Context) error { return c.verbs.DeleteTemplate(ctx, key(poolName)) })
}

// post calls a verb's URL, once.
func (c *serverClient) post(ctx context.Context, sandbox, verb, body string) error {
	return c.rest.Post().AbsPath("/apis", agentsv1.GroupVersion.String(), "namespaces", namespace, "sandboxes", sandbox, verb).
		Body([]byte(body)).MaxRetries(0).Do(ctx).Error()
}

// ask sends a numbered request to a sandbox's ledger, through the router.
func (c *serverClient) ask(ctx context.Context, method, sandbox string, number int) (contents model.Contents, err error) {
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("http://%s/%d", c.paddock.Listen, number), nil)
	if err != nil {
		return contents, err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + c.paddock.Config.BearerToken},
		"X-Sandbox-Id":  {sandbox}, "X-Sandbox-Namespace": {namespace}, "X-Sandbox-Port": {"8000"},
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return contents, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return contents, err
	case resp.StatusCode == http.StatusOK:
		return contents, json.Unmarshal(answer, &contents)
	case strings.Contains(string(answer), errPaused.Error()):
		return contents, errPaused
	}
	return contents, fmt.Errorf("%s: %s", resp.Status, strings.TrimSpace(string(answer)))
}

// outcomeOf takes an error as a refusal only if it gives a cause. Any other says nothing of what was done.
func outcomeOf(err error) model.Outcome {
	if err == nil {
		return model.Acknowledged
	}
	if errors.Is(err, errPaused) {
		return model.Refused
	}
	// An error that is wrapped has another beside it, from an attempt to undo.
	if status, ok := err.(apierrors.APIStatus); ok {
		if details := status.Status().Details; details != nil && len(details.Causes) > 0 && details.Causes[0].Type != "" && details.Kind == "sandboxes" &&
			strings.HasPrefix(status.Status().Message, "cannot ") {
			return model.Refused
		}
	}
	return model.Lost
}
