// Package access derives the tokens that open a sandbox. None is stored, and a pause or a restart
// changes none.
//
// A request into a sandbox gives its name but not its namespace, and anyone can make a namesake in
// a namespace of their own. So every token, and the name of every sandbox that can be public, begins
// with the tag of its namespace.
package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	secretNamespace = "paddock-system"
	secretName      = "e2b-token-key"
	secretField     = "key"

	tagLength = 12
	macLength = 32
	idLength  = 12
)

var letters = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Scope is what a token opens.
type Scope string

const (
	// Envd is a sandbox's commands and files.
	Envd Scope = "envd"
	// Traffic is a sandbox's ports, and its code interpreter.
	Traffic Scope = "traffic"
	// Volume is the content of a volume.
	Volume Scope = "volume"
)

// Key is the secret that all tokens derive from.
type Key []byte

// LoadKey returns the installation's Key, which it makes if there is none.
func LoadKey(ctx context.Context, c client.Client) (Key, error) {
	secret := &corev1.Secret{Namespace: secretNamespace, Name: secretName, Immutable: new(true), Data: map[string][]byte{secretField: []byte(rand.Text())}}
	err := c.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		secret.Data = nil
		err = c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the key for sandboxes' tokens: %w", err)
	}
	if len(secret.Data[secretField]) == 0 {
		return nil, fmt.Errorf("secret %s/%s has no field %q", secretNamespace, secretName, secretField)
	}
	return secret.Data[secretField], nil
}

// Token returns the token for an object. A namesake has another.
func (k Key) Token(scope Scope, obj client.Object) string {
	return Tag(obj.GetNamespace()) + k.Digest(string(scope), string(obj.GetUID()))
}

// Opens reports whether token is the one for an object.
func (k Key) Opens(token string, scope Scope, obj client.Object) bool {
	return hmac.Equal([]byte(token), []byte(k.Token(scope, obj)))
}

// Digest stands for a value of some kind, and tells nothing of it.
func (k Key) Digest(kind, value string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(kind + "\x00" + value))
	return letters.EncodeToString(mac.Sum(nil))[:macLength]
}

// Tag stands for a namespace.
func Tag(namespace string) string { return hash(namespace)[:tagLength] }

// Tagged reports whether a token or a name begins with the tag of a namespace.
func Tagged(text, namespace string) bool { return strings.HasPrefix(text, Tag(namespace)) }

// WellFormed reports whether text could be a token.
func WellFormed(text string) bool { return len(text) == tagLength+macLength }

// Name returns a name with the tag of a namespace, which is the same for the same seed.
func Name(namespace, seed string) string { return Tag(namespace) + hash(seed)[:idLength] }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return letters.EncodeToString(sum[:])
}
