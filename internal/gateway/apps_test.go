package gateway

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/gateway/apps"
	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/testenv"
)

// state is what a pause and a start must leave as it was.
func (u user) state() []any {
	var (
		d appsv1.Deployment
		h autoscalingv2.HorizontalPodAutoscaler
	)
	testenv.Must(u, errors.Join(u.env.Client.Get(u.Context(), u.env.Key("web"), &d), u.env.Client.Get(u.Context(), u.env.Key("scaler"), &h)))
	return []any{*d.Spec.Replicas, len(d.Annotations), h.Labels, h.Spec}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// dying returns the app through a connection that fails after some writes.
func (u user) dying(writes int) apps.App {
	config := rest.CopyConfig(u.env.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet {
				if writes--; writes < 0 {
					return nil, errors.New("interrupted")
				}
			}
			return next.RoundTrip(req)
		})
	})
	c, err := cluster.Connect(config)
	testenv.Must(u, err)
	return apps.Open(c, u.env.Key("web"))
}

func TestPauseAndStartLoseNothing(t *testing.T) {
	u := newAdmin(t)
	u.call("200", "ApplyYaml", u.text(deployment+autoscaler))
	want, web := u.state(), u.named("web")
	restored := func() {
		t.Helper()
		u.call("200", "StartDeployment", web)
		if diff := cmp.Diff(want, u.state()); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	}
	for pauseWrites := range 3 {
		for startWrites := range 4 {
			_ = u.dying(pauseWrites).Pause(t.Context())
			_ = u.dying(startWrites).Start(t.Context())
			if startWrites%2 == 0 {
				u.call("200", "PauseDeployment", web)
				version := u.call("200", "DeploymentDetail", web).has("deployment.spec.replicas", "0").at("deployment.metadata.resourceVersion")
				u.call("404", "Get", u.text(autoscaler))
				u.call("200", "PauseDeployment", web)
				u.call("200", "DeploymentDetail", web).has("deployment.metadata.resourceVersion", version)
			}
			restored()
		}
	}
	for range 10 {
		var race sync.WaitGroup
		for range 2 {
			race.Go(func() { _ = u.dying(99).Pause(t.Context()) })
			race.Go(func() { _ = u.dying(99).Start(t.Context()) })
		}
		race.Wait()
		restored()
	}
	u.call("200", "PauseDeployment", web)
	for replica, code := range map[string]string{"-1": "400", "": "400", "2147483648": "400", "0": "200"} {
		web["replica"] = replica
		u.call(code, "updateDeploymentReplica", web)
	}
	web["replica"], want[0] = "5", int32(5)
	u.call("200", "updateDeploymentReplica", web).has("data.spec.replicas", "5").says("may override")
	delete(web, "replica")
	restored()
}

func TestStartReadsAMarkBySealos(t *testing.T) {
	u := newAdmin(t)
	u.call("200", "ApplyYaml", u.text(object("apps/v1", "StatefulSet", `web, annotations: {deploy.cloud.sealos.io/pause: '{"target":"cpu","value":"50"}'}`, "spec: {replicas: 0, "+template+"}")))
	u.call("200", "StartDeployment", u.named("web"))
	u.call("200", "GetAppDetail", u.named("web")).has("data.0.statefulSet.spec.replicas", "1").has("data.0.horizontalPodAutoscaler.spec.maxReplicas", "2").
		has("data.0.horizontalPodAutoscaler.spec.targetCPUUtilizationPercentage", "50").has("data.0.horizontalPodAutoscaler.spec.scaleTargetRef.kind", "StatefulSet")
}

func TestRestartAndDelete(t *testing.T) {
	u := newAdmin(t)
	const ports = "spec: {ports: [{port: 80}]}"
	ours := []string{
		statefulSet, autoscaler, object("v1", "Service", "web", ports), object("v1", "Service", "extra"+managed, ports), object("v1", "ConfigMap", "web", ""),
		object("v1", "PersistentVolumeClaim", "data-web-0, labels: {run: web}", claim),
		object("networking.k8s.io/v1", "Ingress", "in"+managed, "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}"),
	}
	others := []string{
		object("v1", "PersistentVolumeClaim", "cache, labels: {app: web, run: web}", claim),
		object("v1", "PersistentVolumeClaim", "data-web-2-0, labels: {run: web}", claim),
		object("v1", "PersistentVolumeClaim", "data-web-01, labels: {run: web}", claim),
		object("v1", "PersistentVolumeClaim", "data-web-1", claim),
		object("v1", "Secret", "web, labels: {cloud.sealos.io/app-deploy-manager: shop}", ""),
	}
	for _, text := range slices.Concat(ours, others, []string{deployment}) {
		u.call("200", "ApplyYaml", u.text(text))
	}
	web := u.named("web")
	u.call("200", "RestartDeployment", web)
	u.call("200", "RestartDeployment", web)
	u.call("200", "DeploymentDetail", web).has("deployment.metadata.generation", "3")
	u.call("200", "RestartStatefulSet", web).says("OnDelete")
	u.call("200", "DeleteDeployment", web)
	u.call("200", "GetAppDetail", web).has("data.0.deployment", "<nil>").has("data.0.ingressList.items.#", "1")

	if _, err := u.dying(3).Delete(t.Context()); err == nil {
		t.Error("an interrupted deletion succeeded")
	}
	u.call("200", "DelApp", web)
	u.call("200", "DelApp", web)
	for i, text := range slices.Concat(ours, others) {
		r := u.try("Get", u.text(text))
		if gone := r.at("code") == "404" || strings.Contains(r.at("data"), "deletionTimestamp"); gone != (i < len(ours)) {
			t.Errorf("gone is %v for %s", gone, text)
		}
	}
}
