package e2b

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
)

const (
	// volumeAnnotation, on a PersistentVolumeClaim, makes it a volume of that name. On a Pod
	// template, with "-" and a claim's name added, it holds the same name.
	volumeAnnotation = "paddock.dev/e2b-volume"
	volumeSize       = "2Gi"
	maxMounts        = 16
)

var validVolumeName = regexp.MustCompile(`^[\w-]{1,128}$`)

type volumeMount struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

type volumeView struct {
	VolumeID string `json:"volumeID"`
	Name     string `json:"name"`
	Token    string `json:"token,omitempty"`
}

// volumeID names a volume's claim, since E2B's names can hold what Kubernetes' cannot.
func volumeID(name string) string { return fmt.Sprintf("vol-%.10x", sha256.Sum256([]byte(name))) }

func isVolume(claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && claim.DeletionTimestamp == nil && claim.Annotations[volumeAnnotation] != ""
}

func (s *Server) volume(ctx context.Context, tenant, id string) (*corev1.PersistentVolumeClaim, error) {
	claim, err := kube.Find[corev1.PersistentVolumeClaim](ctx, s.cached, tenant, id)
	if err == nil && !isVolume(claim) {
		err = notFound("volume", id)
	}
	return claim, err
}

func (s *Server) writeVolume(w http.ResponseWriter, status int, claim *corev1.PersistentVolumeClaim) error {
	return api.WriteJSON(w, status, volumeView{claim.Name, claim.Annotations[volumeAnnotation], s.key.Token(access.Volume, claim)})
}

func (s *Server) createVolume(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req struct {
		Name string `json:"name"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	if !validVolumeName.MatchString(req.Name) {
		return api.Errorf(http.StatusBadRequest, `a volume's name is up to 128 letters, digits, "_" and "-"`)
	}
	claim := &corev1.PersistentVolumeClaim{
		Namespace: tenant, Name: volumeID(req.Name), Annotations: map[string]string{volumeAnnotation: req.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(volumeSize)}},
		},
	}
	if err := s.live.Create(r.Context(), claim); apierrors.IsAlreadyExists(err) {
		return api.Errorf(http.StatusConflict, "volume %q exists, or is still being deleted", req.Name)
	} else if err != nil {
		return err
	}
	return s.writeVolume(w, http.StatusCreated, claim)
}

func (s *Server) getVolume(w http.ResponseWriter, r *http.Request, tenant string) error {
	claim, err := s.volume(r.Context(), tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	return s.writeVolume(w, http.StatusOK, claim)
}

func (s *Server) listVolumes(w http.ResponseWriter, r *http.Request, tenant string) error {
	var claims corev1.PersistentVolumeClaimList
	if err := s.cached.List(r.Context(), &claims, client.InNamespace(tenant), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	views := []volumeView{}
	for _, claim := range claims.Items {
		if isVolume(&claim) {
			views = append(views, volumeView{VolumeID: claim.Name, Name: claim.Annotations[volumeAnnotation]})
		}
	}
	slices.SortFunc(views, func(a, b volumeView) int { return strings.Compare(a.Name, b.Name) })
	return api.WriteJSON(w, http.StatusOK, views)
}

// deleteVolume refuses while a sandbox mounts the volume, since a paused one could never resume.
func (s *Server) deleteVolume(w http.ResponseWriter, r *http.Request, tenant string) error {
	ctx := r.Context()
	claim, err := s.volume(ctx, tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	var sandboxes agentsv1.SandboxList
	if err := s.cached.List(ctx, &sandboxes, client.InNamespace(tenant), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range sandboxes.Items {
		if sb := &sandboxes.Items[i]; alive(sb) && mountedName(sb, claim.Name) != "" {
			return api.Errorf(http.StatusConflict, "sandbox %q mounts volume %q", sb.Name, claim.Annotations[volumeAnnotation])
		}
	}
	if err := s.verbs.Delete(ctx, volumeHelperKey(claim)); client.IgnoreNotFound(err) != nil {
		return err
	}
	if err := s.live.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}); err != nil {
		return err
	}
	return api.NoContent(w)
}

// mount adds volumes to a Sandbox that has not started yet.
func (s *Server) mount(ctx context.Context, sb *agentsv1.Sandbox, mounts []volumeMount) error {
	restores := paddockv1.PendingSnapshot(sb) != "" || sb.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation] != ""
	if restores && len(mounts) > 0 {
		return api.Unsupported("adding volumes to a sandbox that starts from a snapshot or a built template")
	}
	if len(mounts) > maxMounts {
		return api.Errorf(http.StatusBadRequest, "a sandbox may mount %d volumes", maxMounts)
	}
	paths := map[string]bool{"/": true}
	for _, m := range mounts {
		if m.Path = path.Clean(m.Path); !path.IsAbs(m.Path) || paths[m.Path] {
			return api.Errorf(http.StatusBadRequest, "volume %.128q needs an absolute path of its own below the root", m.Name)
		}
		paths[m.Path] = true
		if _, err := s.volume(ctx, sb.Namespace, volumeID(m.Name)); err != nil {
			return fmt.Errorf("mounting %.128q: %w", m.Name, err)
		}
		addMount(sb, m)
	}
	return nil
}

func addMount(sb *agentsv1.Sandbox, m volumeMount) {
	pod, id := &sb.Spec.PodTemplate, volumeID(m.Name)
	if mountedName(sb, id) == "" {
		pod.ObjectMeta.Annotations = labels.Merge(pod.ObjectMeta.Annotations, labels.Set{volumeAnnotation + "-" + id: m.Name})
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: id, PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: id}})
	}
	main := &pod.Spec.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: id, MountPath: m.Path})
}

func mountedName(sb *agentsv1.Sandbox, id string) string {
	return sb.Spec.PodTemplate.ObjectMeta.Annotations[volumeAnnotation+"-"+id]
}

func mountsOf(sb *agentsv1.Sandbox) []volumeMount {
	mounts := []volumeMount{}
	for _, container := range sb.Spec.PodTemplate.Spec.Containers {
		for _, m := range container.VolumeMounts {
			if name := mountedName(sb, m.Name); name != "" {
				mounts = append(mounts, volumeMount{name, m.MountPath})
			}
		}
	}
	return mounts
}
