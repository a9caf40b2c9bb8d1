package kube

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	// longestOutage is how long a wait goes on without an API server.
	longestOutage = 2 * time.Minute
	longestPause  = time.Second
	// steady is how long a watch lasts to show that an outage is over.
	steady = 30 * time.Second
)

// mayPass reports whether an error is that of an API server which is down, starting or busy.
func mayPass(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code == http.StatusTooManyRequests || status.ErrStatus.Code >= http.StatusInternalServerError
	}
	return utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// patience spaces the attempts during one outage. The first is made at once.
type patience struct{ since time.Time }

// pause follows an attempt that began at some time. It returns false if there should be no other.
func (p *patience) pause(ctx context.Context, began time.Time) bool {
	if p.since.IsZero() || time.Since(began) > steady {
		p.since = time.Now()
		return ctx.Err() == nil
	}
	outage := time.Since(p.since)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(outage+10*time.Millisecond, longestPause)):
		return outage < longestOutage
	}
}
