package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/keys"
)

const (
	e2bFile = configDir + "/e2b.json"
	// keyName is that of the key that "paddock env" exports.
	keyName      = "paddock-up"
	basePoolSize = 3
)

// e2bAccess is how the E2B SDKs reach this Paddock.
type e2bAccess struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

// readE2B returns the zero value until a start has come far enough.
func readE2B(dir string) (a e2bAccess, err error) {
	data, err := os.ReadFile(filepath.Join(dir, e2bFile))
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	} else if err == nil {
		err = json.Unmarshal(data, &a)
	}
	return a, err
}

func (a e2bAccess) variables() []Variable {
	if a.URL == "" {
		return nil
	}
	return []Variable{
		{"E2B_API_URL", a.URL}, {"E2B_SANDBOX_URL", a.URL}, {"E2B_VOLUME_API_URL", a.URL}, {"E2B_API_KEY", a.Key},
		{"PADDOCK_GATEWAY", strings.TrimPrefix(a.URL, "http://")}, // It shares their port.
	}
}

// prepareE2B gives the default namespace a key, and a pool that fills in its own time. A key that
// has been revoked is replaced, and a pool that has been scaled stays so.
func (m *machine) prepareE2B(ctx context.Context) error {
	a, err := readE2B(m.dir.path)
	if err != nil {
		return fmt.Errorf("reading %s: %w", e2bFile, err)
	}
	a.URL = "http://" + m.server.String()
	if _, err = (keys.Checker{Cache: m.client, Live: m.client}).Namespace(ctx, a.Key); apierrors.IsUnauthorized(err) {
		name := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: keyName}
		if err = client.IgnoreNotFound(keys.Delete(ctx, m.client, name)); err == nil {
			a.Key, err = keys.Create(ctx, m.client, name)
		}
	}
	if err != nil {
		return fmt.Errorf("making an API key: %w", err)
	}
	data, _ := json.Marshal(a) // Strings cannot fail.
	if err := m.dir.keep(e2bFile, data); err != nil {
		return err
	}
	pool := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: paddock.BaseTemplate}
	_, err = paddock.New(m.client).CreatePool(ctx, pool, paddock.BaseTemplate, basePoolSize)
	return client.IgnoreAlreadyExists(err)
}
