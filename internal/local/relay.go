package local

import (
	"context"
	"io"
	"net"
	"sync"

	"golang.org/x/net/netutil"
	"k8s.io/apimachinery/pkg/util/wait"

	"paddock.dev/paddock/internal/kube"
)

const (
	// relayPort is where the router's namespace offers the API server. No other program shares that
	// namespace, so the port is always free, and stays right for sandboxes that outlive a run.
	relayPort = 6443

	// maxRelayed keeps Pods from using up the supervisor's descriptors.
	maxRelayed = 4096
)

// startRelay joins each connection of a listener to a new one to target. The function that it returns
// ends them all and waits.
func startRelay(listener net.Listener, target string) (stop func()) {
	listener = netutil.LimitListener(listener, maxRelayed)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		// Accept fails for a while if descriptors run out. The retries end only with ctx.
		_ = kube.Retry(ctx, wait.Backoff{Duration: pollInterval}, func(error) bool { return true }, func(context.Context) error {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return err
				}
				wg.Go(func() { relay(ctx, conn, target) })
			}
		})
	})
	return func() {
		listener.Close()
		cancel()
		wg.Wait()
	}
}

// relay ends when either side does, since TLS has no use for a half-closed connection.
func relay(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	upstream, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	closeBoth := func() {
		client.Close()
		upstream.Close()
	}
	defer context.AfterFunc(ctx, closeBoth)()

	var wg sync.WaitGroup
	for to, from := range map[net.Conn]net.Conn{client: upstream, upstream: client} {
		wg.Go(func() {
			defer closeBoth()
			_, _ = io.Copy(to, from)
		})
	}
	wg.Wait()
}
