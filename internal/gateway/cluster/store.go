package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Own is the name of the cluster that Paddock runs in.
	Own = "local"
	// Namespace holds a Secret for each other cluster, and nothing else.
	Namespace = "paddock-clusters"

	secretType = "paddock.dev/cluster"
	secretKey  = "kubeconfig"
)

var clusters = schema.GroupResource{Resource: "cluster"}

// Registration is a stored cluster.
type Registration struct{ secret *corev1.Secret }

// Name is what callers call the cluster.
func (r Registration) Name() string { return r.secret.Name }

// Kubeconfig checks the stored kubeconfig again, since a Secret can be written by other means.
func (r Registration) Kubeconfig() (*Kubeconfig, error) {
	k, err := ParseKubeconfig(r.secret.Data[secretKey], "")
	if err != nil {
		return nil, fmt.Errorf("its kubeconfig is refused: %w", err)
	}
	return k, nil
}

// Add stores a cluster. With replace, it takes the place of one that has the same name.
func Add(ctx context.Context, c client.Client, name string, k *Kubeconfig, replace bool) error {
	if err := checkName(name); err != nil {
		return err
	}
	secret := &corev1.Secret{Namespace: Namespace, Name: name, Type: secretType, Data: map[string][]byte{secretKey: k.text}}
	err := c.Create(ctx, secret)
	switch {
	case !apierrors.IsAlreadyExists(err):
		return err
	case replace:
		return c.Update(ctx, secret)
	}
	return apierrors.NewAlreadyExists(clusters, name)
}

// Remove forgets a cluster. What runs there stays.
func Remove(ctx context.Context, c client.Client, name string) error {
	r, err := find(ctx, c, name)
	if err != nil {
		return err
	}
	return c.Delete(ctx, r.secret)
}

// List returns the stored clusters, in the order of their names.
func List(ctx context.Context, c client.Reader) ([]Registration, error) {
	var secrets corev1.SecretList
	if err := c.List(ctx, &secrets, client.InNamespace(Namespace), client.MatchingFields{"type": secretType}); err != nil {
		return nil, fmt.Errorf("listing the clusters: %w", err)
	}
	var all []Registration
	for i, secret := range secrets.Items {
		if checkName(secret.Name) == nil {
			all = append(all, Registration{&secrets.Items[i]})
		}
	}
	return all, nil
}

func find(ctx context.Context, c client.Reader, name string) (Registration, error) {
	if err := checkName(name); err != nil {
		return Registration{}, err
	}
	var secret corev1.Secret
	err := c.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) || err == nil && secret.Type != secretType {
		err = apierrors.NewNotFound(clusters, name)
	}
	return Registration{&secret}, err
}

func checkName(name string) error {
	switch problems := validation.IsDNS1123Subdomain(name); {
	case name == Own:
		return apierrors.NewBadRequest(fmt.Sprintf("%q stands for Paddock's own cluster", Own))
	case len(problems) > 0:
		return apierrors.NewBadRequest(fmt.Sprintf("%q cannot name a cluster: %s", name, problems[0]))
	}
	return nil
}
