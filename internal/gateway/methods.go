package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/apps"
	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/gateway/objects"
	"paddock.dev/paddock/internal/gateway/protocol"
)

func implementations() map[protoreflect.Name]method {
	return map[protoreflect.Name]method{
		"ApplyYaml":               onText(applyYAML),
		"DeleteYaml":              onText(deleteYAML),
		"Get":                     show(objects.Get),
		"List":                    show(objects.List),
		"PodList":                 onCluster(listPods),
		"ListDeployment":          onCluster(listDeployments),
		"JobDetail":               readOne("job", batchv1.SchemeGroupVersion.WithResource("jobs")),
		"DeploymentDetail":        readOne("deployment", appsv1.SchemeGroupVersion.WithResource("deployments")),
		"GetAppByAppName":         onApp(getApp),
		"PauseDeployment":         act(apps.App.Pause),
		"StartDeployment":         act(apps.App.Start),
		"DeleteDeployment":        act(apps.App.DeleteDeployment),
		"RestartDeployment":       restart(apps.Deployment),
		"RestartStatefulSet":      restart(apps.StatefulSet),
		"updateDeploymentReplica": onApp(scale),
		"DelApp":                  onApp(deleteApp),
		"ListNamespace":           listNamespaces,
		"GetAppDetail":            findApp(appDetail),
		"getAppPodsByAppName":     findApp(appPods),
	}
}

func applyYAML(ctx context.Context, text io.Reader, target *cluster.Client) (protocol.Fields, error) {
	all, err := objects.Parse(text, metav1.NamespaceDefault)
	if err != nil {
		return nil, err
	}
	applied, err := objects.Apply(ctx, target, all)
	var set []protocol.Fields
	for _, obj := range applied {
		set = append(set, protocol.Fields{"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "namespace": obj.GetNamespace(), "name": obj.GetName()})
	}
	return protocol.Fields{"dataSet": set}, err
}

func deleteYAML(ctx context.Context, text io.Reader, target *cluster.Client) (protocol.Fields, error) {
	all, err := objects.Parse(text, metav1.NamespaceDefault)
	if err != nil {
		return nil, err
	}
	unserved, err := objects.Delete(ctx, target, all)
	var remarks []string
	for _, obj := range unserved {
		remarks = append(remarks, fmt.Sprintf("%s %q was skipped: the cluster has no such kind in %s", obj.GetKind(), obj.GetName(), obj.GetAPIVersion()))
	}
	return protocol.Fields{"msg": strings.Join(remarks, "; ")}, err
}

// show makes a method that replies with the JSON that read returns.
func show(read func(context.Context, *cluster.Client, io.Reader) ([]byte, error)) method {
	return onText(func(ctx context.Context, text io.Reader, target *cluster.Client) (protocol.Fields, error) {
		body, err := read(ctx, target, text)
		if err != nil {
			return nil, err
		}
		return protocol.Fields{"data": string(body)}, nil
	})
}

// relay makes a read, and returns what it yields as one field of a reply.
func relay(ctx context.Context, field string, read *rest.Request) (protocol.Fields, error) {
	encoded, err := cluster.Protobuf(ctx, read)
	if err != nil {
		return nil, err
	}
	return protocol.Fields{field: encoded}, nil
}

func readOne(field string, resource schema.GroupVersionResource) method {
	return onCluster(func(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
		key, err := c.key()
		if err != nil {
			return nil, err
		}
		return relay(ctx, field, target.Request(http.MethodGet, resource, key.Namespace).Name(key.Name))
	})
}

func listDeployments(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
	namespace := c.field("namespace").String()
	if err := objects.CheckNamespace(namespace); err != nil {
		return nil, err
	}
	return relay(ctx, "data", target.Request(http.MethodGet, appsv1.SchemeGroupVersion.WithResource("deployments"), namespace))
}

func listPods(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
	encoded, err := proto.Marshal(c.field("listOptions").Message().Interface())
	if err != nil {
		return nil, err
	}
	var options metav1.ListOptions
	if err := options.Unmarshal(encoded); err != nil {
		return nil, err
	}
	options.Watch, options.AllowWatchBookmarks, options.SendInitialEvents = false, false, nil
	request := target.Request(http.MethodGet, corev1.SchemeGroupVersion.WithResource("pods"), metav1.NamespaceAll)
	return relay(ctx, "podList", request.VersionedParams(&options, scheme.ParameterCodec))
}

func getApp(ctx context.Context, _ call, app apps.App) (protocol.Fields, error) {
	w, err := app.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	return protocol.Fields{"data": protocol.Fields{"deployment": w.Deployment, "statefulSet": w.StatefulSet}}, nil
}

func act(action func(apps.App, context.Context) error) method {
	return onApp(func(ctx context.Context, _ call, app apps.App) (protocol.Fields, error) { return nil, action(app, ctx) })
}

func restart(kind apps.Kind) method {
	return onApp(func(ctx context.Context, _ call, app apps.App) (protocol.Fields, error) {
		remark, err := app.Restart(ctx, kind)
		return protocol.Fields{"msg": remark}, err
	})
}

func scale(ctx context.Context, c call, app apps.App) (protocol.Fields, error) {
	replicas, err := apps.ParseReplicas(c.field("replica").String())
	if err != nil {
		return nil, err
	}
	scaled, remark, err := app.Scale(ctx, apps.Deployment, replicas)
	return protocol.Fields{"data": scaled, "msg": remark}, err
}

func deleteApp(ctx context.Context, _ call, app apps.App) (protocol.Fields, error) {
	deleted, err := app.Delete(ctx)
	if err == nil && deleted == 0 {
		return protocol.Fields{"msg": "there was nothing to delete"}, nil
	}
	return nil, err
}

// maxText is the most bytes of YAML in a call.
const maxText = 4 << 20

// call is a request, and the clusters that it can go to.
type call struct {
	request  protoreflect.Message
	clusters *cluster.Registry
	chosen   string // Empty if the caller chose no cluster.
}

func (c call) field(name protoreflect.Name) protoreflect.Value {
	return c.request.Get(c.request.Descriptor().Fields().ByName(name))
}

func (c call) key() (client.ObjectKey, error) {
	return apps.Key(c.field("namespace").String(), c.field("name").String())
}

// onCluster makes a method of a function that works on the chosen cluster.
func onCluster(run func(context.Context, call, *cluster.Client) (protocol.Fields, error)) method {
	return func(ctx context.Context, c call) (protocol.Fields, error) {
		member, err := c.clusters.Get(ctx, c.chosen)
		if err != nil {
			return nil, err
		}
		var fields protocol.Fields
		target, err := member.Open(ctx)
		if err == nil {
			fields, err = run(ctx, c, target)
		}
		if err != nil && member.Name != cluster.Own {
			err = fmt.Errorf("cluster %q: %w", member.Name, err)
		}
		return fields, err
	}
}

// onApp is onCluster for a request that names an app.
func onApp(run func(context.Context, call, apps.App) (protocol.Fields, error)) method {
	return onCluster(func(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
		key, err := c.key()
		if err != nil {
			return nil, err
		}
		return run(ctx, c, apps.Open(target, key))
	})
}

// onText is onCluster for a request that holds YAML.
func onText(run func(context.Context, io.Reader, *cluster.Client) (protocol.Fields, error)) method {
	return onCluster(func(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
		text := c.field("yamlString").String()
		if len(text) > maxText {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the text is larger than %d MiB: send it in parts", maxText>>20))
		}
		return run(ctx, strings.NewReader(text), target)
	})
}
