package server

import (
	"net/http"

	"paddock.dev/paddock/internal/server/console"
)

// withHome leads a browser from the address that "paddock up" prints to the console.
func withHome(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(console.Path, http.StatusFound))
	mux.Handle("/", next)
	return mux
}
