package node

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/transport"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/node/server"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/nodeapi"
)

// newKeeper joins the node's snapshots to other nodes and to the bucket, if it has either.
func newKeeper(ctx context.Context, cfg Config, sources snapshot.Sources, builds snapshot.Builds, layers *layer.Store) (*snapshot.Keeper, error) {
	live, err := kube.NewClient(cfg.Kube)
	if err != nil {
		return nil, err
	}
	keeper := snapshot.Config{Dir: cfg.path(snapshotsDir), Node: cfg.Name, Client: live, Sources: sources, Builds: builds, Layers: layers}
	if keeper.History, err = snapshot.OpenHistory(ctx, cfg.path(checkpointsDir)); err != nil {
		return nil, err
	}
	if keeper.Peers, err = newPeers(cfg, live); err != nil {
		return nil, err
	}
	if keeper.Bucket, err = bucket.Open(cfg.Bucket, live); err != nil {
		return nil, err
	}
	return snapshot.NewKeeper(keeper)
}

// newPeers reads the peer certificate again when it changes.
func newPeers(cfg Config, nodes client.Reader) (*nodeapi.Peers, error) {
	if cfg.PeerCAFile == "" {
		return nil, nil
	}
	config, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: cfg.PeerCAFile, CertFile: cfg.PeerCertFile, KeyFile: cfg.PeerKeyFile, NextProtos: []string{"http/1.1"},
	}})
	if err != nil {
		return nil, fmt.Errorf("loading the identity for other nodes: %w", err)
	}
	return nodeapi.NewPeers(&nodeapi.Dialer{Nodes: nodes, TLS: config}), nil
}

func newGate(cfg Config, api kubernetes.Interface) (gate server.Gate, err error) {
	if gate.Clients, err = certutil.CertsFromFile(cfg.ClientCAFile); err == nil && cfg.PeerCAFile != "" {
		gate.Peers, err = certutil.CertsFromFile(cfg.PeerCAFile)
	}
	if err == nil && cfg.Host != nil {
		gate.Users, err = certutil.CertsFromFile(cfg.Host.UserCAFile)
		gate.Allowed = server.Review(api.AuthorizationV1().SubjectAccessReviews(), cfg.Name)
	}
	return gate, err
}

// watchCopies returns a cache of the snapshots that other nodes took and this one is to keep.
func watchCopies(mgr manager.Manager, node string) (cache.Cache, error) {
	copies, err := cache.New(mgr.GetConfig(), cache.Options{
		NewInformer: kube.NewInformer,
		HTTPClient:  mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultTransform:     cache.TransformStripManagedFields(),
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{paddock.CopyLabel(node): "true"}),
		DefaultFieldSelector: fields.OneTermNotEqualSelector(paddock.SnapshotNodeField, node),
	})
	if err != nil {
		return nil, err
	}
	return copies, mgr.Add(copies)
}
