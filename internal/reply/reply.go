// Package reply writes the JSON answers of Paddock's HTTP APIs.
package reply

import (
	"encoding/json"
	"net/http"
)

// JSON replies with a status and a body. A 429 or 503 also says when to try again.
func JSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	AdviseRetry(w.Header(), code)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}

// AdviseRetry adds Retry-After to the headers of a 429 or 503. Clients then repeat even a POST.
func AdviseRetry(h http.Header, code int) {
	if code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
}
