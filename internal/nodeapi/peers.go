package nodeapi

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// SnapshotRoute is the one route that a node serves to other nodes. The part is a Part.
	SnapshotRoute = "GET /snapshots/{namespace}/{name}/{uid}/{part}"

	// NodeUserPrefix and a node's name are the common name of its peer certificate.
	NodeUserPrefix = "system:node:"

	// peerTimeout is short because a sandbox is waiting, and another node may have its snapshot.
	peerTimeout = 5 * time.Second
)

// Part is something that a restore needs, sent as a tar archive, or else the name of a layer.
type Part string

const (
	// PartFiles is the snapshot itself.
	PartFiles Part = "files"
	// PartAhead is the next snapshot of a sandbox that runs on until it moves. After the last, it is empty.
	PartAhead Part = "ahead"
	// PartBuild is the build of gVisor and the agent that took it.
	PartBuild Part = "build"
)

// Peers fetches snapshots from other nodes.
type Peers struct {
	dialer    *Dialer
	transport *http.Transport
}

// NewPeers takes a Dialer that holds a node's peer certificate.
func NewPeers(d *Dialer) *Peers {
	probes := net.KeepAliveConfig{Enable: true, Idle: peerTimeout, Interval: peerTimeout, Count: 2}
	return &Peers{dialer: d, transport: &http.Transport{
		DialContext:     (&net.Dialer{Timeout: peerTimeout, KeepAliveConfig: probes}).DialContext,
		TLSClientConfig: d.TLS, TLSHandshakeTimeout: peerTimeout, IdleConnTimeout: time.Minute,
	}}
}

// Fetch passes a part of a snapshot to read. The node waits for a capture that has yet to end.
func (p *Peers) Fetch(ctx context.Context, node string, snapshot client.Object, part Part, read func(io.Reader) error) error {
	target := route("/snapshots", snapshot.GetNamespace(), snapshot.GetName(), string(snapshot.GetUID()), string(part))
	return p.dialer.get(ctx, p.transport, node, target, func(body io.Reader) error {
		if err := read(body); err != nil {
			return err
		}
		// Only a reply whose end has been seen leaves its connection open.
		_, err := io.Copy(io.Discard, io.LimitReader(body, 1))
		return err
	})
}
