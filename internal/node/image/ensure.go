package image

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// localRegistry is the host in the names of images that only ever come from an archive.
const localRegistry = "paddock.local"

// Request asks for an image on behalf of a Pod.
type Request struct {
	// Name is the image as the Pod spells it.
	Name string
	// Policy says when to ask the registry. Empty means IfNotPresent.
	Policy corev1.PullPolicy
	// Namespace is the tenant that must have access to the image.
	Namespace string
	// Secrets returns the Pod's pull secrets. It is called only if a registry is asked, and may be nil.
	Secrets func(context.Context) ([]corev1.Secret, error)
	// Progress is told how many bytes have been downloaded. It is called on Ensure's goroutine, and
	// may be nil.
	Progress func(done, total int64)
}

// Ensure returns the image that req names, pulling it if the policy or the namespace's lack of
// proven access calls for that. Concurrent requests share a pull, which ends when all have left.
func (s *Store) Ensure(ctx context.Context, req Request) (*Image, error) {
	img, err := s.ensure(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("image %q: %w", req.Name, err)
	}
	return img, nil
}

func (s *Store) ensure(ctx context.Context, req Request) (*Image, error) {
	ref, err := name.ParseReference(req.Name)
	if err != nil {
		return nil, ErrInvalidName
	}
	if img := s.cached(ref, req); img != nil {
		return img, nil
	}
	if host, _ := splitPort(ref.Context().RegistryStr()); strings.EqualFold(host, localRegistry) {
		return nil, fmt.Errorf("%w: no archive imported on this node has that name", ErrNotFound)
	}
	if req.Policy == corev1.PullNever {
		return nil, ErrNeverPull
	}
	who, err := identify(ctx, req, ref.Context())
	if err != nil {
		return nil, err
	}
	return s.pulls.join(ctx, ref.Name()+" "+who.key(), req.Progress, func(ctx context.Context, p *progress) (*Image, error) {
		return s.pull(ctx, ref, who, p)
	})
}

// cached returns the image if req may have it without a word to the registry, or else nil.
func (s *Store) cached(ref name.Reference, req Request) *Image {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.names[ref.Name()]
	if r.Imported || req.Policy != corev1.PullAlways && r.allows(req.Namespace) {
		return s.use(r)
	}
	return nil
}
