package reach

import (
	"net/http"
	"strings"
)

// Quarantine keeps a sandbox's reply from acting on the server's origin in a browser.
func Quarantine(h http.Header) {
	RemoveHeaders(h, "Set-Cookie", "Clear-Site-Data", "Service-Worker-Allowed", "Alt-Svc", "Strict-Transport-Security")
	h.Add("Content-Security-Policy", "sandbox")
	h.Set("X-Content-Type-Options", "nosniff")
	// A cache goes by URL, and would serve this reply in place of the server's own page.
	h.Set("Cache-Control", "no-store")
}

// RemoveHeaders removes those whose canonical names begin with one of the prefixes.
func RemoveHeaders(h http.Header, prefixes ...string) {
	for name := range h {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				delete(h, name)
			}
		}
	}
}
