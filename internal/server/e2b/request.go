package e2b

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/egress"
)

const (
	maxMetadataBytes = 64 << 10
	// maxVariableBytes is Linux's limit. A longer variable would keep every command from starting.
	maxVariableBytes = 128<<10 - 2
)

// createRequest is the body of a request for a sandbox.
type createRequest struct {
	TemplateID      string            `json:"templateID"`
	Timeout         *int64            `json:"timeout"`
	Metadata        map[string]string `json:"metadata"`
	Env             map[string]string `json:"envVars"`
	Internet        *bool             `json:"allow_internet_access"`
	Network         network           `json:"network"`
	VolumeMounts    []volumeMount     `json:"volumeMounts"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	Secure *bool `json:"secure"`
	MCP    any   `json:"mcp"`
	IAM    any   `json:"iam"`
}

func isFalse(b *bool) bool { return b != nil && !*b }

func (req *createRequest) check() error {
	switch {
	case req.MCP != nil:
		return api.Unsupported("mcp: install the servers in a template")
	case req.IAM != nil:
		return api.Unsupported("iam")
	case len(req.Network.HTTPSPorts) > 0:
		return api.Unsupported("network.httpsPorts: serve plain HTTP in the sandbox")
	case isFalse(req.Secure):
		return api.Errorf(http.StatusBadRequest, "secure cannot be false: every call into a sandbox needs its token")
	case !req.AutoPause && (req.AutoResume.Enabled || isFalse(req.AutoPauseMemory)):
		return api.Errorf(http.StatusBadRequest, "autoResume and autoPauseMemory need autoPause")
	case req.AutoResume.Enabled && isFalse(req.AutoPauseMemory):
		return api.Errorf(http.StatusBadRequest, "autoResume needs the memory to be kept")
	case len(req.Network.Host) > 253 || !httpguts.ValidHostHeader(strings.ReplaceAll(req.Network.Host, "${PORT}", "1")):
		return api.Errorf(http.StatusBadRequest, "network.maskRequestHost is not a host name")
	case len(req.annotations()[paddockv1.E2BMetadataAnnotation]) > maxMetadataBytes:
		return api.Errorf(http.StatusBadRequest, "metadata is over the limit of %d bytes", maxMetadataBytes)
	}
	for name, value := range req.Env {
		if len(name)+len(value) > maxVariableBytes {
			return api.Errorf(http.StatusBadRequest, "environment variable %.100q is over the limit of %d bytes", name, maxVariableBytes)
		}
	}
	if err := session.CheckEnv(req.Env); err != nil {
		return api.Errorf(http.StatusBadRequest, "%s", wire.Message(err))
	}
	return req.Network.check()
}

func (req *createRequest) rules() egress.Rules { return req.Network.rules(req.Internet) }

// options checks the request, and returns all of it that is stored with the Sandbox.
func (req *createRequest) options() (opts paddock.CreateOptions, _ error) {
	if err := req.check(); err != nil {
		return opts, err
	}
	timeout, err := timeoutOf(req.Timeout, defaultTimeout)
	if err == nil && timeout == 0 {
		err = api.Errorf(http.StatusBadRequest, "a new sandbox needs a timeout of at least a second")
	}
	return paddock.CreateOptions{Annotations: req.annotations(), Lease: leaseFor(timeout)}, err
}

// annotations holds all that is kept of the request. Its variables go only to the sandbox itself.
func (req *createRequest) annotations() map[string]string {
	notes := map[string]string{paddockv1.E2BTemplateAnnotation: req.TemplateID, paddockv1.E2BStartedAnnotation: timestamp()}
	if len(req.Metadata) > 0 {
		encoded, _ := json.Marshal(req.Metadata) // Strings cannot fail.
		notes[paddockv1.E2BMetadataAnnotation] = string(encoded)
	}
	if req.Network.Host != "" {
		notes[paddockv1.E2BHostAnnotation] = req.Network.Host
	}
	for key, set := range map[string]bool{
		paddockv1.E2BPublicAnnotation:     req.Network.public(),
		paddockv1.PauseAtExpiryAnnotation: req.AutoPause,
		paddockv1.WakeOnTrafficAnnotation: req.AutoResume.Enabled,
		paddockv1.E2BDiskOnlyAnnotation:   isFalse(req.AutoPauseMemory),
	} {
		if set {
			notes[key] = "true"
		}
	}
	return notes
}

func timestamp() string { return time.Now().UTC().Format(time.RFC3339Nano) }
