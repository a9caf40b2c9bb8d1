package server

import (
	"crypto/tls"
	"fmt"

	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/nodeapi"
)

// newNodeDialer reads the client certificate again when it changes. Without the files, only Pods on
// ordinary kubelets can be reached.
func newNodeDialer(cfg Config, nodes client.Reader) (*nodeapi.Dialer, error) {
	config, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: cfg.NodeCA, CertFile: cfg.NodeClientCert, KeyFile: cfg.NodeClientKey,
		NextProtos: []string{"http/1.1"},
	}})
	if err != nil {
		return nil, fmt.Errorf("loading the identity for nodes: %w", err)
	}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	return &nodeapi.Dialer{Nodes: nodes, TLS: config}, nil
}
