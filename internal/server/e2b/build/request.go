package build

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/template/tag"
)

const (
	maxSteps    = 500
	maxTags     = 32
	maxCPUCount = 1024
	minMemoryMB = 128
	maxMemoryMB = 4 << 20
)

// createRequest announces a build.
type createRequest struct {
	Name          string   `json:"name"`
	Tags          []string `json:"tags"`
	CPUCount      int64    `json:"cpuCount"`
	MemoryMB      int64    `json:"memoryMB"`
	MinFreeDiskMB int64    `json:"minFreeDiskMb"`
}

func (req createRequest) parse(namespace string) (paddockv1.TemplateBuildSpec, error) {
	r := tag.Parse(namespace, req.Name)
	tags := req.Tags
	if r.Tag != "" || len(tags) == 0 {
		tags = append([]string{cmp.Or(r.Tag, tag.Default)}, tags...)
	}
	tags, err := checkTags(tags)
	switch {
	case err != nil:
	case !validName(r.Name):
		err = invalid("%.100q cannot name a template: use up to 63 letters, digits, - and _, with a letter or digit at each end", req.Name)
	case template.IsBase(r.Name):
		err = invalid("template %q is built in: choose another name", r.Name)
	case req.CPUCount < 0 || req.CPUCount > maxCPUCount:
		err = invalid("cpuCount must be from 1 to %d", maxCPUCount)
	case req.MemoryMB != 0 && (req.MemoryMB < minMemoryMB || req.MemoryMB > maxMemoryMB):
		err = invalid("memoryMB must be from %d to %d", minMemoryMB, maxMemoryMB)
	case req.MinFreeDiskMB != 0:
		err = api.Unsupported("minFreeDiskMb: a sandbox's disk has its node's default size")
	}
	return paddockv1.TemplateBuildSpec{Template: r.Name, Tags: tags, CPUCount: req.CPUCount, MemoryMB: req.MemoryMB}, err
}

func validName(name string) bool {
	return name != "" && !strings.Contains(name, ".") && len(validation.IsValidLabelValue(name)) == 0
}

// checkTags returns tags in order and without repeats.
func checkTags(tags []string) ([]string, error) {
	if len(tags) == 0 || len(tags) > maxTags {
		return nil, invalid("give from 1 to %d tags", maxTags)
	}
	for _, name := range tags {
		if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
			return nil, invalid("%.100q cannot be a tag: use up to 63 letters, digits, ., - and _, with a letter or digit at each end", name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tags))), nil
}

// recipe says how to build.
type recipe struct {
	FromImage    string    `json:"fromImage"`
	FromTemplate string    `json:"fromTemplate"`
	Registry     *registry `json:"fromImageRegistry"`
	Steps        []step    `json:"steps"`
	Start        string    `json:"startCmd"`
	Ready        string    `json:"readyCmd"`
	// Force pulls the image anew. Nothing else is ever cached.
	Force bool `json:"force"`
}

type registry struct {
	Type               string `json:"type"`
	Username           string `json:"username"`
	Password           string `json:"password"`
	ServiceAccountJSON string `json:"serviceAccountJson"`
	// These are read only so that the refusal can be clear.
	AWSAccessKeyID     string `json:"awsAccessKeyId"`
	AWSSecretAccessKey string `json:"awsSecretAccessKey"`
	AWSRegion          string `json:"awsRegion"`
}

type step struct {
	Type      string   `json:"type"`
	Args      []string `json:"args"`
	FilesHash string   `json:"filesHash"`
	// Every step is run and every archive uploaded, and the SDK has seen to the last two.
	Force           bool `json:"force"`
	ForceUpload     bool `json:"forceUpload"`
	ResolveSymlinks bool `json:"resolveSymlinks"`
	Gzip            bool `json:"gzip"`
}

// arg returns an argument, or "" if it was left out.
func (s step) arg(i int) string {
	if i < len(s.Args) {
		return s.Args[i]
	}
	return ""
}

// secrets are the parts of a recipe that role view must not read, which go in Secrets.
type secrets struct {
	dockerConfig []byte
	env          map[string][]byte
}

// parse checks a recipe, and turns every name for the base image into Paddock's.
func (r recipe) parse() (*paddockv1.BuildRecipe, secrets, error) {
	out := &paddockv1.BuildRecipe{FromImage: r.FromImage, FromTemplate: r.FromTemplate, AlwaysPull: r.Force, StartCommand: r.Start, ReadyCommand: r.Ready}
	hidden := secrets{env: map[string][]byte{}}
	switch {
	case (r.FromImage == "") == (r.FromTemplate == ""):
		return nil, hidden, invalid("give one of fromImage and fromTemplate")
	case r.Registry != nil && r.FromImage == "":
		return nil, hidden, invalid("fromImageRegistry needs fromImage")
	case len(r.Steps) > maxSteps:
		return nil, hidden, invalid("a build may have %d steps", maxSteps)
	case template.IsBase(strings.TrimSuffix(r.FromTemplate, ":"+tag.Default)):
		out.FromImage, out.FromTemplate = paddockv1.BaseImage, ""
	case r.FromImage != "":
		image, err := name.ParseReference(r.FromImage)
		if err != nil {
			return nil, hidden, invalid("%.200q is not the name of an image", r.FromImage)
		}
		if image.Name() == name.DefaultRegistry+"/e2bdev/base:latest" {
			out.FromImage = paddockv1.BaseImage
		}
		if hidden.dockerConfig, err = r.Registry.dockerConfig(image.Context().RegistryStr()); err != nil {
			return nil, hidden, err
		}
	}
	for i, s := range r.Steps {
		parsed, err := s.parse(hidden.env)
		if err != nil {
			return nil, hidden, fmt.Errorf("step %d: %w", i+1, err)
		}
		out.Steps = append(out.Steps, parsed)
	}
	return out, hidden, nil
}

// dockerConfig returns nil if r is.
func (r *registry) dockerConfig(host string) ([]byte, error) {
	switch {
	case r == nil:
		return nil, nil
	case r.Type == "gcp":
		r = &registry{Username: "_json_key", Password: r.ServiceAccountJSON}
	case r.Type != "registry":
		return nil, api.Unsupported("this type of registry: give fromImage a username and a password, as from `aws ecr get-login-password`")
	}
	return json.Marshal(map[string]any{"auths": map[string]any{host: map[string]string{"username": r.Username, "password": r.Password}}})
}

// parse adds the values of a step's variables to env.
func (s step) parse(env map[string][]byte) (out paddockv1.BuildStep, err error) {
	var usage string
	n := len(s.Args)
	switch s.Type {
	case "RUN":
		if out.Run = (&paddockv1.RunStep{Command: s.arg(0), User: s.arg(1)}); n < 1 || n > 2 {
			usage = "a command and, if wanted, a user"
		}
	case "ENV":
		if n == 0 || n%2 != 0 {
			usage = "names and values in pairs"
		}
		for i := 0; i < n; i += 2 {
			key := strconv.Itoa(len(env))
			env[key] = []byte(s.arg(i + 1))
			out.Env = append(out.Env, paddockv1.BuildVariable{Name: s.Args[i], SecretKey: key})
		}
	case "WORKDIR":
		if out.Workdir = s.arg(0); n != 1 || out.Workdir == "" {
			usage = "one argument"
		}
	case "USER":
		if out.User = s.arg(0); n != 1 || out.User == "" {
			usage = "one argument"
		}
	case "COPY":
		out.Copy = &paddockv1.CopyStep{Archive: s.FilesHash, Source: s.arg(0), Destination: s.arg(1), Owner: s.arg(2), Mode: s.arg(3)}
		_, notOctal := strconv.ParseUint(cmp.Or(s.arg(3), "0"), 8, 12)
		if n < 2 || n > 4 || notOctal != nil || !validHash(s.FilesHash) {
			usage = "a source, a destination, if wanted an owner and an octal mode, and filesHash"
		}
	default:
		return out, api.Unsupported(fmt.Sprintf("steps of type %.20q", s.Type))
	}
	if usage != "" {
		return out, invalid("%s takes %s", s.Type, usage)
	}
	return out, nil
}

func validHash(hash string) bool {
	raw, err := hex.DecodeString(hash)
	return err == nil && len(raw) == sha256.Size
}

func invalid(format string, args ...any) error {
	return api.Errorf(http.StatusBadRequest, format, args...)
}
