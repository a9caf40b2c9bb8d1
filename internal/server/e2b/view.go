package e2b

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/egress"
	"paddock.dev/paddock/internal/template"
)

const (
	// envdVersion is the first version of envd that has all that the agent does.
	envdVersion = "0.6.4"

	stateRunning = "running"
	statePaused  = "paused"

	// lossKey tells of a loss of state in a sandbox's metadata. E2B has no state for that, and its
	// SDKs pass on no field that they do not know.
	lossKey = "paddock.dev/state-lost"
)

// never is the end of a sandbox that has none, since the SDKs require a time.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

type identity struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	Alias       string `json:"alias,omitempty"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
}

type credentials struct {
	Domain             string `json:"domain"`
	EnvdAccessToken    string `json:"envdAccessToken"`
	TrafficAccessToken string `json:"trafficAccessToken"`
}

// handle is what a caller needs to use a sandbox.
type handle struct {
	identity
	credentials
}

// item is a sandbox in a list.
type item struct {
	identity
	Metadata     map[string]string `json:"metadata"`
	State        string            `json:"state"`
	StartedAt    time.Time         `json:"startedAt"`
	EndAt        time.Time         `json:"endAt"`
	CPUCount     int64             `json:"cpuCount"`
	MemoryMB     int64             `json:"memoryMB"`
	DiskSizeMB   int64             `json:"diskSizeMB"`
	VolumeMounts []volumeMount     `json:"volumeMounts"`
}

func (s *Server) handleOf(r *http.Request, sb *agentsv1.Sandbox) handle {
	return handle{identityOf(sb), credentials{s.domainFor(r), s.key.Token(access.Envd, sb), s.key.Token(access.Traffic, sb)}}
}

func identityOf(sb *agentsv1.Sandbox) identity {
	name := cmp.Or(sb.Annotations[paddockv1.E2BTemplateAnnotation], template.NameOf(sb))
	return identity{SandboxID: sb.Name, TemplateID: name, Alias: name, ClientID: "paddock", EnvdVersion: envdVersion}
}

func itemOf(sb *agentsv1.Sandbox) item {
	it := item{identity: identityOf(sb), Metadata: metadataOf(sb), State: stateOf(sb), StartedAt: startOf(sb), EndAt: endOf(sb), VolumeMounts: mountsOf(sb)}
	for _, container := range sb.Spec.PodTemplate.Spec.Containers {
		limits := container.Resources.Limits
		it.CPUCount += limits.Cpu().Value()
		it.MemoryMB += limits.Memory().Value() >> 20
		it.DiskSizeMB += limits.StorageEphemeral().Value() >> 20
	}
	return it
}

func stateOf(sb *agentsv1.Sandbox) string {
	if sb.Suspended() {
		return statePaused
	}
	return stateRunning
}

func startOf(obj metav1.Object) time.Time {
	if started, err := time.Parse(time.RFC3339Nano, obj.GetAnnotations()[paddockv1.E2BStartedAnnotation]); err == nil {
		return started
	}
	return obj.GetCreationTimestamp().UTC()
}

func endOf(sb *agentsv1.Sandbox) time.Time {
	if end := paddock.EndOf(sb, time.Now()); end != nil {
		return end.UTC()
	}
	return never
}

func metadataOf(sb *agentsv1.Sandbox) map[string]string {
	var stored map[string]string
	_ = json.Unmarshal([]byte(sb.Annotations[paddockv1.E2BMetadataAnnotation]), &stored) // Without it there is none.
	metadata := map[string]string{}
	maps.Copy(metadata, stored)
	if loss := sb.Loss(); loss != nil {
		metadata[lossKey] = loss.String()
	}
	return metadata
}

func (s *Server) info(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	type lifecycle struct {
		OnTimeout  string `json:"onTimeout"`
		AutoResume bool   `json:"autoResume"`
	}
	rules, onTimeout := egress.Of(sb), "kill"
	if paddockv1.PausesAtExpiry(sb) {
		onTimeout = "pause"
	}
	return api.WriteJSON(w, http.StatusOK, struct {
		item
		credentials
		Internet  *bool     `json:"allowInternetAccess,omitempty"`
		Network   network   `json:"network"`
		Lifecycle lifecycle `json:"lifecycle"`
	}{
		itemOf(sb), s.handleOf(r, sb).credentials, rules.Internet,
		network{
			AllowOut: rules.Allow, DenyOut: rules.Deny,
			Public: new(sb.Annotations[paddockv1.E2BPublicAnnotation] == "true" && s.traffic.AllowsPublic(r.Context(), sb.Namespace)),
			Host:   sb.Annotations[paddockv1.E2BHostAnnotation],
		},
		lifecycle{onTimeout, paddockv1.WakesOnTraffic(sb)},
	})
}
