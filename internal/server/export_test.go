package server

import (
	"net/http"

	"paddock.dev/paddock/internal/overload"
)

// SetLimits gives the servers that start later other limits.
func SetLimits(l overload.Limits) { limits = func() overload.Limits { return l } }

// ProtectedRequests returns requests with no credential, for every route of the TLS listener that needs one.
func ProtectedRequests() (requests []*http.Request) {
	d := newDispatcher(fullTable(), onTLS, nil)
	for _, tc := range routingCases {
		req := newRequest(tc.request, tc.header)
		// The API server, which checks its own callers, lets anyone read its health.
		if d.match(req).auth != public && req.URL.Path != "/readyz" {
			requests = append(requests, req)
		}
	}
	return requests
}
