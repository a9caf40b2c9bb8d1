package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// An identity is who a pull is for. The zero value is anybody.
type identity struct {
	namespace   string
	credentials []authn.AuthConfig
}

func identify(ctx context.Context, req Request, repo name.Repository) (identity, error) {
	if req.Secrets == nil {
		return identity{}, nil
	}
	secrets, err := req.Secrets(ctx)
	if err != nil {
		return identity{}, fmt.Errorf("reading pull secrets: %w", err)
	}
	found, err := credentials(secrets, repo)
	if len(found) == 0 {
		return identity{}, err
	}
	return identity{namespace: req.Namespace, credentials: found}, nil
}

func (id identity) anonymous() bool { return len(id.credentials) == 0 }

// key is equal for identities that a registry cannot tell apart and that earn the same access.
func (id identity) key() string {
	return fmt.Sprintf("%s %x", id.namespace, sha256.Sum256(fmt.Appendf(nil, "%q", id.credentials)))
}

// credentials returns the entries of secrets that apply to repo: secret by secret, and within one
// the most specific first.
func credentials(secrets []corev1.Secret, repo name.Repository) ([]authn.AuthConfig, error) {
	var found []authn.AuthConfig
	for _, secret := range secrets {
		var file struct {
			Auths map[string]authn.AuthConfig `json:"auths"`
		}
		var err error
		switch secret.Type {
		case corev1.SecretTypeDockerConfigJson:
			err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &file)
		case corev1.SecretTypeDockercfg:
			err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &file.Auths)
		}
		if err != nil {
			// The parser's message can quote the secret.
			return nil, fmt.Errorf("pull secret %q is not a valid %s", secret.Name, secret.Type)
		}
		patterns := slices.SortedFunc(maps.Keys(file.Auths), func(a, b string) int {
			return cmp.Or(len(b)-len(a), strings.Compare(b, a))
		})
		for _, pattern := range patterns {
			if covers(pattern, repo) {
				found = append(found, file.Auths[pattern])
			}
		}
	}
	return found, nil
}

// covers reports whether a key of a Docker configuration applies to repo. A key is a host, in
// which * stands for one label, with an optional scheme, port and leading part of a repository.
func covers(pattern string, repo name.Repository) bool {
	pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "https://"), "http://")
	authority, prefix, _ := strings.Cut(pattern, "/")
	if version, rest, _ := strings.Cut(prefix, "/"); version == "v1" || version == "v2" {
		prefix = rest
	}
	if authority == "docker.io" || authority == "registry-1.docker.io" {
		authority = name.DefaultRegistry
	}
	wantHost, wantPort := splitPort(authority)
	host, port := splitPort(repo.RegistryStr())
	sameHost, _ := path.Match(strings.ReplaceAll(wantHost, ".", "/"), strings.ReplaceAll(host, ".", "/"))
	prefix = strings.TrimSuffix(prefix, "/")
	return sameHost && port == wantPort && (prefix == "" || strings.HasPrefix(repo.RepositoryStr()+"/", prefix+"/"))
}

func splitPort(authority string) (host, port string) {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		return authority, ""
	}
	return host, port
}
