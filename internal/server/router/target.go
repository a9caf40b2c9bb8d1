package router

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"paddock.dev/paddock/internal/server/reach"
)

const (
	headerID        = "X-Sandbox-ID"
	headerNamespace = "X-Sandbox-Namespace"
	headerUID       = "X-Sandbox-UID"
	headerPort      = "X-Sandbox-Port"
	headerPodIP     = "X-Sandbox-Pod-IP"
	headerTimeout   = "X-Sandbox-Timeout"

	// maxTimeout keeps a number of seconds within a Duration.
	maxTimeout = 365 * 24 * time.Hour
)

// target is where a request wants to go.
type target struct {
	ref     reach.Ref
	port    uint16
	timeout time.Duration // Zero means none.
}

func parseTarget(h http.Header) (target, error) {
	to := target{port: runtimePort, ref: reach.Ref{
		Namespace: cmp.Or(h.Get(headerNamespace), "default"), Name: h.Get(headerID), UID: types.UID(h.Get(headerUID)),
	}}
	switch {
	case to.ref.Name == "":
		return target{}, errors.New(headerID + " is required")
	case len(validation.IsDNS1123Subdomain(to.ref.Name)) > 0:
		return target{}, invalid(headerID, "the name of a Sandbox")
	case len(validation.IsDNS1123Label(to.ref.Namespace)) > 0:
		return target{}, invalid(headerNamespace, "the name of a namespace")
	}
	if text := h.Get(headerPort); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return target{}, invalid(headerPort, "a number from 1 to 65535")
		}
		to.port = uint16(port)
	}
	// The address is never dialled. If it is the Sandbox's, the request goes there anyway; if it
	// is not, it is most likely from before a resume.
	if text := h.Get(headerPodIP); text != "" {
		if ip, err := netip.ParseAddr(text); err != nil || !ip.IsGlobalUnicast() {
			return target{}, invalid(headerPodIP, "the address of a Pod")
		}
	}
	if text := h.Get(headerTimeout); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if positive := seconds > 0; err != nil || !positive {
			return target{}, invalid(headerTimeout, "a positive number of seconds")
		}
		to.timeout = max(time.Duration(min(seconds, maxTimeout.Seconds())*float64(time.Second)), time.Nanosecond)
	}
	return to, nil
}

func invalid(header, want string) error { return fmt.Errorf("%s must be %s", header, want) }
