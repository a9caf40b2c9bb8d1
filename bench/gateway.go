package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	restclient "k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/gateway"
	"paddock.dev/paddock/internal/gateway/protocol"
	"paddock.dev/paddock/internal/server/auth"
)

const gatewayNamespace = "gateway"

// gatewaySuite times the API for apps beside client-go and kubectl, with the same kubeconfig.
func gatewaySuite(ctx context.Context, b *bench) (err error) {
	kube, err := kubernetes.NewForConfig(b.Config)
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient(b.Env("PADDOCK_GATEWAY"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
	if err != nil {
		return err
	}
	defer conn.Close()
	g := &gatewayBench{bench: b, ctx: metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+b.Env("PADDOCK_TOKEN")), conn: conn, kube: kube}
	direct, err := b.DirectConfig()
	if err != nil {
		return err
	}
	// With the same token as the gateway's caller, since a certificate takes longer to check.
	g.direct = restclient.AnonymousClientConfig(direct)
	g.direct.BearerToken, g.direct.QPS = b.Env("PADDOCK_TOKEN"), -1
	if err := g.apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s}}`, gatewayNamespace)); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, kube.CoreV1().Namespaces().Delete(ctx, gatewayNamespace, metav1.DeleteOptions{}))
	}()
	return errors.Join(g.applies(), g.reads(), g.lists())
}

type gatewayBench struct {
	*bench
	ctx    context.Context
	conn   *grpc.ClientConn
	kube   kubernetes.Interface
	direct *restclient.Config // Bypasses Paddock's server.
	round  int
}

func gatewayRequest(method protoreflect.Name, text string) (proto.Message, error) {
	request := dynamicpb.NewMessage(protocol.Service().Methods().ByName(method).Input())
	return request, prototext.Unmarshal([]byte(text), request)
}

// call decodes only a reply's code: a dynamic message is far slower than a user's generated one.
func (g *gatewayBench) call(method protoreflect.Name, format string, args ...any) error {
	request, err := gatewayRequest(method, fmt.Sprintf(format, args...))
	if err != nil {
		return err
	}
	var code wrapperspb.StringValue
	err = g.conn.Invoke(g.ctx, "/"+protocol.ServiceName+"/"+string(method), request, &code)
	if err == nil && code.Value != "200" {
		err = fmt.Errorf("%s: code %s: %.300q", method, code.Value, code.ProtoReflect().GetUnknown())
	}
	return err
}

func (g *gatewayBench) apply(text string) error { return g.call("ApplyYaml", "yamlString: %q", text) }

// text is 100 objects that differ from those of the round before.
func (g *gatewayBench) text() string {
	g.round++
	var text strings.Builder
	for i := range 25 {
		meta := fmt.Sprintf("metadata: {name: app%d, namespace: %s, labels: {round: r%d}}", i, gatewayNamespace, g.round)
		fmt.Fprintf(&text, `---
{apiVersion: v1, kind: ConfigMap, %[1]s, data: {a: b}}
---
{apiVersion: v1, kind: Secret, %[1]s, stringData: {a: b}}
---
{apiVersion: v1, kind: Service, %[1]s, spec: {clusterIP: None}}
---
{apiVersion: apps/v1, kind: Deployment, %[1]s, spec: {replicas: 0, selector: {matchLabels: {app: a%[2]d}},
  template: {metadata: {labels: {app: a%[2]d}}, spec: {containers: [{name: c, image: paddock.local/base}]}}}}
`, meta, i)
	}
	return text.String()
}

func timing(work func() error) trial { return func() (time.Duration, error) { return timed(work) } }

func (g *gatewayBench) applies() error {
	return g.compare("Applying 100 changed objects", g.rounds, timing(func() error { return g.apply(g.text()) }),
		"kubectl apply --server-side", timing(func() error {
			kubectl := g.Command(g.ctx, "kubectl", "apply", "--server-side", "--force-conflicts", "-f", "-")
			kubectl.Stdin, kubectl.Stderr = strings.NewReader(g.text()), os.Stderr
			return kubectl.Run()
		}))
}

func (g *gatewayBench) reads() error {
	direct, err := kubernetes.NewForConfig(g.direct)
	if err != nil {
		return err
	}
	against := func(name string, kube kubernetes.Interface) error {
		return g.compare("Reading a Deployment", g.rounds,
			timing(func() error { return g.call("DeploymentDetail", "name: 'app0' namespace: %q", gatewayNamespace) }),
			name, timing(func() error {
				_, err := kube.AppsV1().Deployments(gatewayNamespace).Get(g.ctx, "app0", metav1.GetOptions{})
				return err
			}))
	}
	return errors.Join(against("client-go, through Paddock", g.kube), against("client-go, straight to the API server", direct))
}

func (g *gatewayBench) lists() error {
	const selector, step = "listed=yes", 2500
	for pods := step; pods <= 2*step; pods += step {
		var creates errgroup.Group
		creates.SetLimit(16)
		for range step {
			creates.Go(func() error {
				pod := &corev1.Pod{GenerateName: "listed-", Labels: map[string]string{"listed": "yes"}, Spec: corev1.PodSpec{
					SchedulerName: "none", Containers: []corev1.Container{{Name: "c", Image: "paddock.local/base"}},
				}}
				_, err := g.kube.CoreV1().Pods(gatewayNamespace).Create(g.ctx, pod, metav1.CreateOptions{})
				return err
			})
		}
		if err := creates.Wait(); err != nil {
			return err
		}
		err := g.compare(fmt.Sprintf("Listing %d Pods", pods), g.rounds,
			timing(func() error { return g.call("PodList", "listOptions {labelSelector: %q}", selector) }),
			"client-go, undecoded too", timing(func() error {
				return g.kube.CoreV1().RESTClient().Get().UseProtobufAsDefault().Resource("pods").Param("labelSelector", selector).Do(g.ctx).Error()
			}))
		if err != nil {
			return err
		}
		allocated, err := g.allocation(fmt.Sprintf("listOptions {labelSelector: %q}", selector))
		if err != nil {
			return err
		}
		g.note("Listing %d Pods allocates %.1f MiB in the gateway, or %d bytes for each.", pods, float64(allocated)/(1<<20), allocated/uint64(pods))
	}
	return nil
}

// allocation returns the bytes that a PodList allocates, which bound its peak. The gateway runs in
// this process for that, since the server's own caches grow with the Pods too.
func (g *gatewayBench) allocation(text string) (uint64, error) {
	apps, err := gateway.New(g.direct, auth.New(g.Client))
	if err != nil {
		return 0, err
	}
	message, err := gatewayRequest("PodList", text)
	if err != nil {
		return 0, err
	}
	body, err := proto.Marshal(message)
	if err != nil {
		return 0, err
	}
	var before, after runtime.MemStats
	for range 2 { // The first call connects.
		reply := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(g.ctx, http.MethodPost, "https://gateway/"+protocol.ServiceName+"/PodList", bytes.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/proto"}, "Authorization": {"Bearer " + g.Env("PADDOCK_TOKEN")}}
		runtime.GC()
		runtime.GC() // It takes two to empty the pools of buffers.
		runtime.ReadMemStats(&before)
		apps.ServeHTTP(reply, request)
		runtime.ReadMemStats(&after)
		var code wrapperspb.StringValue
		if proto.Unmarshal(reply.Body.Bytes(), &code) != nil || code.Value != "200" {
			return 0, fmt.Errorf("PodList: %.300q", reply.Body)
		}
	}
	return after.TotalAlloc - before.TotalAlloc, nil
}
