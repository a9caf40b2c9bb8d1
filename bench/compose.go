package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/manifest"
)

const (
	kitVersion   = "bench.paddock.dev/v1"
	kitNamespace = "kits"
	kitChildren  = 5
)

// kitManifests defines Kit, which has a composition of five ConfigMaps and one of a single one.
func kitManifests() string {
	var text strings.Builder
	text.WriteString(`
{apiVersion: v1, kind: Namespace, metadata: {name: kits}}
---
apiVersion: apiextensions.crossplane.io/v1beta1
kind: CompositeResourceDefinition
metadata: {name: xkits.bench.paddock.dev}
spec:
  group: bench.paddock.dev
  names: {kind: XKit, plural: xkits}
  claimNames: {kind: Kit, plural: kits}
  versions:
    - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {properties: {status: {properties: {echo: {type: string}}}}}}}
`)
	for name, children := range map[string]int{"five": kitChildren, "one": 1} {
		fmt.Fprintf(&text, `---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %s}
spec:
  compositeTypeRef: {apiVersion: bench.paddock.dev/v1, kind: XKit}
  resources:
`, name)
		for i := range children {
			fmt.Fprintf(&text, `
    - name: child-%d
      base: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: kits}}
      readinessChecks: [type: None]
      patches:
        - {fromFieldPath: metadata.name, toFieldPath: data.owner}
        - {type: ToCompositeFieldPath, fromFieldPath: data.echo, toFieldPath: status.echo}
`, i)
		}
	}
	return text.String()
}

// composeSuite times claims and composites whose children are ready as soon as they exist.
func composeSuite(ctx context.Context, b *bench) error {
	k := &kits{ctx: ctx, client: b.Client}
	objects, err := manifest.Read(strings.NewReader(kitManifests()))
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if err := b.Client.Create(ctx, obj); err != nil {
			return err
		}
	}
	definition, err := kube.Find[xpv1.CompositeResourceDefinition](ctx, b.Client, "", objects[1].GetName())
	if err == nil {
		_, err = kube.Wait(ctx, b.Client, definition, func(d *xpv1.CompositeResourceDefinition) (bool, error) {
			return meta.IsStatusConditionTrue(d.Status.Conditions, xpv1.TypeOffered), nil
		})
	}
	if err != nil {
		return err
	}
	const few, many = 100, 1000
	err = errors.Join(
		b.compare("A claim with five children, until Ready", b.rounds, k.claim, "creating the seven objects", k.direct),
		b.compare("A child's change, until its claim has it", b.rounds, k.echo, "", nil),
	)
	if err != nil {
		return err
	}
	small, err := k.settle(few)
	if err != nil {
		return err
	}
	large, err := k.settle(many)
	if err != nil {
		return err
	}
	b.rows = append(b.rows, row{"1,000 composites, for each", "100 composites, for each", samples{large / many}, samples{small / few}})
	server, err := discovery.NewDiscoveryClientForConfig(b.Config)
	if err != nil {
		return err
	}
	b.note("A pass over all the settled composites made no write.")
	return k.quiet(server)
}

type kits struct {
	ctx    context.Context
	client client.WithWatch
	serial int
	latest *unstructured.Unstructured // claim
}

func (k *kits) kit(kind, composition string) *unstructured.Unstructured {
	k.serial++
	obj := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": kitVersion, "kind": kind, "spec": map[string]any{"compositionRef": map[string]any{"name": composition}},
	}}
	obj.SetName(fmt.Sprint("kit-", k.serial))
	obj.SetNamespace(kitNamespace)
	return obj
}

func (k *kits) watch(kind string) (watch.Interface, error) {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": kitVersion, "kind": kind + "List"}}
	if err := k.client.List(k.ctx, list, client.InNamespace(kitNamespace), client.Limit(1)); err != nil {
		return nil, err
	}
	return k.client.Watch(k.ctx, list, &client.ListOptions{Namespace: kitNamespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
}

// until times some work, and the wait after it for an object of a kind that done accepts.
func (k *kits) until(kind string, work func() error, done func(*unstructured.Unstructured) bool) (time.Duration, error) {
	events, err := k.watch(kind)
	if err != nil {
		return 0, err
	}
	limited, cancel := context.WithTimeout(k.ctx, 10*time.Minute)
	defer cancel()
	return timed(func() error {
		group, ctx := errgroup.WithContext(limited)
		group.Go(work)
		group.Go(func() error {
			_, err := watchtools.UntilWithoutRetry(ctx, events, func(event watch.Event) (bool, error) {
				obj, ok := event.Object.(*unstructured.Unstructured)
				return ok && done(obj), nil
			})
			return err
		})
		return group.Wait()
	})
}

func isReady(obj *unstructured.Unstructured) bool {
	return meta.IsStatusConditionTrue(xrd.Conditions(obj), xpv1.TypeReady)
}

func (k *kits) claim() (time.Duration, error) {
	claim := k.kit("Kit", "five")
	name := claim.GetName()
	return k.until("Kit", func() error { return k.client.Create(k.ctx, claim) }, func(obj *unstructured.Unstructured) bool {
		k.latest = obj
		return obj.GetName() == name && isReady(obj)
	})
}

// direct creates the objects that a claim results in. Its claim and composite are paused, which costs the
// controller one write each, so they are made last.
func (k *kits) direct() (time.Duration, error) {
	var objects []client.Object
	for range kitChildren {
		objects = append(objects, &corev1.ConfigMap{Namespace: kitNamespace, GenerateName: "direct-", Data: map[string]string{"owner": "direct"}})
	}
	for _, kind := range []string{"XKit", "Kit"} {
		obj := k.kit(kind, "five")
		obj.SetAnnotations(map[string]string{xpv1.AnnotationPaused: "true"})
		objects = append(objects, obj)
	}
	return timed(func() error {
		for _, obj := range objects {
			if err := k.client.Create(k.ctx, obj); err != nil {
				return err
			}
		}
		return nil
	})
}

func (k *kits) echo() (time.Duration, error) {
	var children corev1.ConfigMapList
	err := k.client.List(k.ctx, &children, client.InNamespace(kitNamespace), client.MatchingLabels{xpv1.LabelClaimName: k.latest.GetName()})
	if err != nil {
		return 0, err
	}
	k.serial++
	want := fmt.Sprint(k.serial)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data": {"echo": %q}}`, want))
	return k.until("Kit", func() error { return k.client.Patch(k.ctx, &children.Items[0], patch) }, func(obj *unstructured.Unstructured) bool {
		got, _, _ := unstructured.NestedString(obj.Object, "status", "echo")
		return got == want
	})
}

func (k *kits) settle(count int) (time.Duration, error) {
	var composites []*unstructured.Unstructured
	waiting := map[string]bool{}
	for range count {
		composite := k.kit("XKit", "one")
		composites, waiting[composite.GetName()] = append(composites, composite), true
	}
	return k.until("XKit", func() error {
		var group errgroup.Group
		group.SetLimit(8)
		for _, composite := range composites {
			group.Go(func() error { return k.client.Create(k.ctx, composite) })
		}
		return group.Wait()
	}, func(obj *unstructured.Unstructured) bool {
		if isReady(obj) {
			delete(waiting, obj.GetName())
		}
		return len(waiting) == 0
	})
}

// quiet wakes every composite with an EnvironmentConfig, and fails if the API server then counts
// any write to the suite's kinds, even one that changes nothing.
func (k *kits) quiet(server discovery.DiscoveryInterface) error {
	writes := func() (string, error) {
		metrics, err := server.RESTClient().Get().AbsPath("/metrics").DoRaw(k.ctx)
		counters := regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(x?kits|configmaps)".*verb="(POST|PUT|PATCH|APPLY|DELETE)".*`)
		return strings.Join(counters.FindAllString(string(metrics), -1), "\n"), err
	}
	time.Sleep(rest)
	before, err := writes()
	if err := errors.Join(err, k.client.Create(k.ctx, &xpv1.EnvironmentConfig{Name: "wake"})); err != nil {
		return err
	}
	time.Sleep(rest)
	after, err := writes()
	if err == nil && (before == "" || after != before) {
		err = fmt.Errorf("settled composites caused writes:\n%s\nbecame\n%s", before, after)
	}
	return err
}
