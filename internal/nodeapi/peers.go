package nodeapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// SnapshotRoute is the one route that a node serves to other nodes. The part is a Part.
	SnapshotRoute = "GET /snapshots/{namespace}/{name}/{uid}/{part}"

	// NodeUserPrefix and a node's name are the common name of its peer certificate.
	NodeUserPrefix = "system:node:"

	// peerPatience is short because a sandbox is waiting, and another node may have its snapshot.
	peerPatience = 5 * time.Second
)

// Part is something that a restore needs, sent as a tar archive.
type Part string

const (
	// PartFiles is the snapshot itself.
	PartFiles Part = "files"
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
	probes := net.KeepAliveConfig{Enable: true, Idle: peerPatience, Interval: peerPatience, Count: 2}
	return &Peers{dialer: d, transport: &http.Transport{
		DialContext:     (&net.Dialer{Timeout: peerPatience, KeepAliveConfig: probes}).DialContext,
		TLSClientConfig: d.TLS, TLSHandshakeTimeout: peerPatience, IdleConnTimeout: time.Minute,
	}}
}

// Fetch passes a part of a snapshot to read. The node waits for a capture that has yet to end.
func (p *Peers) Fetch(ctx context.Context, node string, snapshot client.Object, part Part, read func(io.Reader) error) error {
	address, err := p.dialer.address(ctx, node)
	if err != nil {
		return err
	}
	target := (&url.URL{Scheme: "https", Host: address, Path: "/snapshots"}).
		JoinPath(snapshot.GetNamespace(), snapshot.GetName(), string(snapshot.GetUID()), string(part))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
		return fmt.Errorf("%s: %s", resp.Status, strings.TrimSpace(string(cause)))
	}
	if err := read(resp.Body); err != nil {
		return err
	}
	_, err = io.CopyN(io.Discard, resp.Body, 1) // Only a reply whose end has been seen leaves its connection open.
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
