package build

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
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

// parse returns the template's name and the first state of its build.
func (req createRequest) parse(namespace string) (string, state, error) {
	r := parseRef(namespace, req.Name)
	tags := req.Tags
	if r.tag != "" || len(tags) == 0 {
		tags = append([]string{cmp.Or(r.tag, defaultTag)}, tags...)
	}
	tags, err := checkTags(tags)
	switch {
	case err != nil:
	case !validName(r.name):
		err = invalid("%.100q cannot name a template: use up to 63 letters, digits, - and _, with a letter or digit at each end", req.Name)
	case template.IsBase(r.name):
		err = invalid("template %q is built in: choose another name", r.name)
	case req.CPUCount < 0 || req.CPUCount > maxCPUCount:
		err = invalid("cpuCount must be from 1 to %d", maxCPUCount)
	case req.MemoryMB != 0 && (req.MemoryMB < minMemoryMB || req.MemoryMB > maxMemoryMB):
		err = invalid("memoryMB must be from %d to %d", minMemoryMB, maxMemoryMB)
	case req.MinFreeDiskMB != 0:
		err = api.Unsupported("minFreeDiskMb: a sandbox's disk has its node's default size")
	}
	return r.name, state{Phase: waiting, Tags: tags, CPUCount: req.CPUCount, MemoryMB: req.MemoryMB}, err
}

func validName(name string) bool {
	return name != "" && !strings.Contains(name, ".") && len(validation.IsValidLabelValue(name)) == 0
}

// checkTags returns tags in order and without repeats.
func checkTags(tags []string) ([]string, error) {
	if len(tags) == 0 || len(tags) > maxTags {
		return nil, invalid("give from 1 to %d tags", maxTags)
	}
	for _, tag := range tags {
		if tag == "" || len(validation.IsValidLabelValue(tag)) > 0 {
			return nil, invalid("%.100q cannot be a tag: use up to 63 letters, digits, ., - and _, with a letter or digit at each end", tag)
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
	commands
	// Force pulls the image anew. Nothing else is ever cached.
	Force bool `json:"force"`
}

// commands start a template's server, and tell when it is up.
type commands struct {
	Start string `json:"startCmd,omitempty"`
	Ready string `json:"readyCmd,omitempty"`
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

// normalise checks a recipe, and turns every name for the base image into Paddock's.
func (r *recipe) normalise() error {
	if (r.FromImage == "") == (r.FromTemplate == "") {
		return invalid("give one of fromImage and fromTemplate")
	}
	if r.Registry != nil {
		switch {
		case r.FromImage == "":
			return invalid("fromImageRegistry needs fromImage")
		case r.Registry.Type == "gcp":
			r.Registry = &registry{Username: "_json_key", Password: r.Registry.ServiceAccountJSON}
		case r.Registry.Type != "registry":
			return api.Unsupported("this type of registry: give fromImage a username and a password, as from `aws ecr get-login-password`")
		}
	}
	if template.IsBase(strings.TrimSuffix(r.FromTemplate, ":"+defaultTag)) {
		r.FromImage, r.FromTemplate = paddockv1.BaseImage, ""
	}
	if r.FromImage != "" {
		image, err := name.ParseReference(r.FromImage)
		if err != nil {
			return invalid("%.200q is not the name of an image", r.FromImage)
		}
		if image.Name() == name.DefaultRegistry+"/e2bdev/base:latest" {
			r.FromImage = paddockv1.BaseImage
		}
	}
	if len(r.Steps) > maxSteps {
		return invalid("a build may have %d steps", maxSteps)
	}
	for i, s := range r.Steps {
		if err := s.check(); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (s step) check() error {
	var usage string
	n := len(s.Args)
	switch s.Type {
	case "RUN":
		if n < 1 || n > 2 {
			usage = "a command and, if wanted, a user"
		}
	case "ENV":
		if n == 0 || n%2 != 0 {
			usage = "names and values in pairs"
		}
	case "WORKDIR", "USER":
		if n != 1 || s.Args[0] == "" {
			usage = "one argument"
		}
	case "COPY":
		_, notOctal := strconv.ParseUint(cmp.Or(s.arg(3), "0"), 8, 12)
		if n < 2 || n > 4 || notOctal != nil || !validHash(s.FilesHash) {
			usage = "a source, a destination, if wanted an owner and an octal mode, and filesHash"
		}
	default:
		return api.Unsupported(fmt.Sprintf("steps of type %.20q", s.Type))
	}
	if usage != "" {
		return invalid("%s takes %s", s.Type, usage)
	}
	return nil
}

func validHash(hash string) bool {
	raw, err := hex.DecodeString(hash)
	return err == nil && len(raw) == sha256.Size
}

func invalid(format string, args ...any) error {
	return api.Errorf(http.StatusBadRequest, format, args...)
}
