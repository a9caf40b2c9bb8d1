package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// EnvSecretSuffix ends the name of the Secret with the values of a build's variables.
	EnvSecretSuffix = "-env"
	// EnvSecretType is that Secret's type.
	EnvSecretType corev1.SecretType = "paddock.dev/build-env"

	// UploadsLifetime is the longest that a build can need its uploads.
	UploadsLifetime = recipeTimeout + buildTimeout
)

// PartMeta returns the metadata of a build's Sandbox, SandboxSnapshot and registry Secret.
func PartMeta(b *paddockv1.TemplateBuild) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: b.Namespace, Name: paddockv1.BuildPrefix + b.Name,
		Labels:          map[string]string{paddockv1.BuildTemplateLabel: b.Spec.Template, paddockv1.BuildLabel: b.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: paddockv1.GroupVersion.String(), Kind: "TemplateBuild", Name: b.Name, UID: b.UID}},
	}
}

// PullSecrets returns the Secrets of builds that a Pod pulls its image with. Each stays for as long
// as the build that made it does, or any that was built on that.
func PullSecrets(namespace string, pod corev1.PodSpec) (secrets []client.Object) {
	for _, ref := range pod.ImagePullSecrets {
		if strings.HasPrefix(ref.Name, paddockv1.BuildPrefix) {
			secrets = append(secrets, &corev1.Secret{Namespace: namespace, Name: ref.Name})
		}
	}
	return secrets
}

// Adopt makes b the owner of obj, if that exists. A Secret also keeps the owners that it has.
func Adopt(ctx context.Context, c client.Writer, b *paddockv1.TemplateBuild, obj client.Object) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": PartMeta(b).OwnerReferences}})
	if err != nil {
		return err
	}
	how := types.MergePatchType
	if _, shared := obj.(*corev1.Secret); shared {
		how = types.StrategicMergePatchType
	}
	return client.IgnoreNotFound(c.Patch(ctx, obj, client.RawPatch(how, patch)))
}

// UploadsName names the Sandbox that holds the archives for a template's copy steps. The SDK uploads
// them before it names the image, and without naming the build. In a sandbox of the tenant's, every
// server can reach them, quotas count them, and they expire by themselves.
func UploadsName(template string) string {
	sum := sha256.Sum256([]byte(template))
	return fmt.Sprintf("e2b-uploads-%x", sum[:8])
}

// UploadPath is where that sandbox keeps an archive.
func UploadPath(hash string) string { return "/tmp/" + hash }

// Unfinished returns the metadata of a template's builds that are pending or running. live must have no cache.
func Unfinished(ctx context.Context, live client.Reader, namespace, template string) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(paddockv1.GroupVersion.WithKind("TemplateBuildList"))
	err := live.List(ctx, &list, client.InNamespace(namespace), client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermEqualSelector("spec.template", template),
		fields.OneTermNotEqualSelector("status.phase", string(paddockv1.BuildSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(paddockv1.BuildFailed)),
	)})
	if err != nil {
		return nil, fmt.Errorf("listing the builds of template %q: %w", template, err)
	}
	return list.Items, nil
}
