package router

import (
	"net/http"

	"paddock.dev/paddock/internal/server/reach"
)

func stripCredentials(req *http.Request) {
	reach.RemoveHeaders(req.Header, "Authorization", "Cookie", "Impersonate-")
}

// quarantine also keeps other origins out. No browser can navigate to a sandbox here, since that
// takes a header, but a page's script could fetch from one.
func quarantine(h http.Header) {
	reach.RemoveHeaders(h, "Access-Control-")
	reach.Quarantine(h)
}
