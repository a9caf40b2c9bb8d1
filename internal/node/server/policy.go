package server

import (
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/nodeapi"
)

func (s *server) awaitPolicy(_ http.ResponseWriter, r *http.Request) error {
	known, err := s.network.AwaitPolicy(r.Context(), r.PathValue("namespace"), types.UID(r.PathValue("uid")), r.PathValue("version"))
	if err == nil && !known {
		return nodeapi.ErrNotRunning
	}
	return err
}
