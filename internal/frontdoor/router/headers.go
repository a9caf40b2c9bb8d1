package router

import (
	"net/http"
	"strings"
)

func stripCredentials(req *http.Request) {
	remove(req.Header, "Authorization", "Cookie", "Impersonate-")
}

// quarantine keeps a reply from acting on the front door's origin. No browser can navigate to a
// sandbox here, since that takes a header, but a page's script could fetch from one.
func quarantine(h http.Header) {
	remove(h, "Set-Cookie", "Clear-Site-Data", "Service-Worker-Allowed", "Alt-Svc", "Strict-Transport-Security", "Access-Control-")
	h.Add("Content-Security-Policy", "sandbox")
	h.Set("X-Content-Type-Options", "nosniff")
	// A cache goes by URL, and would serve this reply in place of the front door's own page.
	h.Set("Cache-Control", "no-store")
}

func remove(h http.Header, prefixes ...string) {
	for name := range h {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				delete(h, name)
			}
		}
	}
}
