package gateway

import (
	"context"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/apps"
	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/gateway/protocol"
)

// maxText is the most bytes of YAML in a call.
const maxText = 4 << 20

// call is a request, and the clusters that it can go to.
type call struct {
	request  protoreflect.Message
	clusters *cluster.Registry
	chosen   string // Empty if the caller chose no cluster.
}

func (c call) field(name protoreflect.Name) protoreflect.Value {
	return c.request.Get(c.request.Descriptor().Fields().ByName(name))
}

func (c call) key() (client.ObjectKey, error) {
	return apps.Key(c.field("namespace").String(), c.field("name").String())
}

// onCluster makes a method of a function that works on the chosen cluster.
func onCluster(run func(context.Context, call, *cluster.Client) (protocol.Fields, error)) method {
	return func(ctx context.Context, c call) (protocol.Fields, error) {
		member, err := c.clusters.Get(ctx, c.chosen)
		if err != nil {
			return nil, err
		}
		var fields protocol.Fields
		target, err := member.Open(ctx)
		if err == nil {
			fields, err = run(ctx, c, target)
		}
		if err != nil && member.Name != cluster.Own {
			err = fmt.Errorf("cluster %q: %w", member.Name, err)
		}
		return fields, err
	}
}

// onApp is onCluster for a request that names an app.
func onApp(run func(context.Context, call, apps.App) (protocol.Fields, error)) method {
	return onCluster(func(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
		key, err := c.key()
		if err != nil {
			return nil, err
		}
		return run(ctx, c, apps.Open(target, key))
	})
}

// onText is onCluster for a request that holds YAML.
func onText(run func(context.Context, io.Reader, *cluster.Client) (protocol.Fields, error)) method {
	return onCluster(func(ctx context.Context, c call, target *cluster.Client) (protocol.Fields, error) {
		text := c.field("yamlString").String()
		if len(text) > maxText {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the text is larger than %d MiB: send it in parts", maxText>>20))
		}
		return run(ctx, strings.NewReader(text), target)
	})
}
