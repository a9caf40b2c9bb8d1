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
	"paddock.dev/paddock/internal/overload"
)

// Header carries a caller's key.
const Header = "X-Api-Key"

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

// Checker looks for a key in a cache, and then in the API server. So a new key works at once, and a
// revoked one stops as soon as the cache hears of it.
type Checker struct{ Cache, Live client.Reader }

// Namespace returns the namespace that a key belongs to, and admits the request of ctx as that
// tenant's. Its errors are StatusErrors.
func (c Checker) Namespace(ctx context.Context, key string) (string, error) {
	namespace, ok := namespaceOf(key)
	if !ok {
		return "", errInvalid()
	}
	err := find(ctx, c.Cache, namespace, key)
	if err != nil {
		_, err = overload.Verify(ctx, func() (any, error) { return nil, find(ctx, c.Live, namespace, key) })
	}
	if err != nil {
		return "", err
	}
	return namespace, overload.Admit(ctx, overload.Namespace(namespace))
}

func namespaceOf(key string) (string, bool) {
	digits, prefixed := strings.CutPrefix(key, prefix)
	raw, err := hex.DecodeString(digits)
	namespace := string(raw[min(randomBytes, len(raw)):])
	return namespace, prefixed && err == nil && len(validation.IsDNS1123Label(namespace)) == 0
}

func find(ctx context.Context, reader client.Reader, namespace, key string) error {
	var stored paddockv1.APIKeyList
	if err := reader.List(ctx, &stored, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return apierrors.NewServiceUnavailable("cannot read API keys: " + err.Error())
	}
	want := hash(key)
	if !slices.ContainsFunc(stored.Items, func(k paddockv1.APIKey) bool { return k.Spec.SHA256 == want && k.DeletionTimestamp == nil }) {
		return errInvalid()
	}
	return nil
}

func errInvalid() error {
	return apierrors.NewUnauthorized(`the API key is missing or not valid: "paddock key create" makes one`)
}

func hash(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }
