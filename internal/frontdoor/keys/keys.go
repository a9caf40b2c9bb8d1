// Package keys makes and checks API keys. A key belongs to one namespace, which holds its hash.
package keys

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// A key is the prefix and then, in hexadecimal, random bytes and its namespace. Older E2B SDKs
// accept no other form. The namespace is part of it so that a hash copied elsewhere opens nothing.
const (
	prefix      = "e2b_"
	randomBytes = 20
)

// Create stores a new key under a name, and returns it. It cannot be read again.
func Create(ctx context.Context, c client.Writer, name client.ObjectKey) (string, error) {
	random := make([]byte, randomBytes)
	rand.Read(random)
	key := prefix + hex.EncodeToString(append(random, name.Namespace...))
	stored := &paddockv1.APIKey{Namespace: name.Namespace, Name: name.Name, Spec: paddockv1.APIKeySpec{SHA256: hash(key)}}
	if err := c.Create(ctx, stored); err != nil {
		return "", err
	}
	return key, nil
}

// Delete revokes a key.
func Delete(ctx context.Context, c client.Client, name client.ObjectKey) error {
	return c.Delete(ctx, &paddockv1.APIKey{Namespace: name.Namespace, Name: name.Name})
}

// Checker looks for a key in each reader in turn. With a cache first and the API server second, a
// new key works at once, and a revoked one stops as soon as the cache hears of it.
type Checker []client.Reader

// Namespace returns the namespace that a key belongs to, or an Unauthorized StatusError.
func (readers Checker) Namespace(ctx context.Context, key string) (string, error) {
	invalid := apierrors.NewUnauthorized(`the API key is missing or not valid: "paddock key create" makes one`)
	digits, prefixed := strings.CutPrefix(key, prefix)
	raw, err := hex.DecodeString(digits)
	namespace := string(raw[min(randomBytes, len(raw)):])
	if !prefixed || err != nil || len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", invalid
	}
	want := hash(key)
	for _, reader := range readers {
		var stored paddockv1.APIKeyList
		if err := reader.List(ctx, &stored, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return "", fmt.Errorf("reading API keys: %w", err)
		}
		if slices.ContainsFunc(stored.Items, func(k paddockv1.APIKey) bool { return k.Spec.SHA256 == want && k.DeletionTimestamp == nil }) {
			return namespace, nil
		}
	}
	return "", invalid
}

func hash(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }
