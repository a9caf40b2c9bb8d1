package server

import (
	"encoding/json"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/nodeapi"
)

func ownerOf(r *http.Request) snapshot.Owner {
	return snapshot.Owner{Namespace: r.PathValue("namespace"), Name: r.PathValue("name"), UID: types.UID(r.PathValue("uid"))}
}

func (s *server) histories(w http.ResponseWriter, _ *http.Request) error {
	var all []nodeapi.History
	for _, owner := range s.history.Owners() {
		if own := s.history.Checkpoints(owner); len(own) > 0 {
			all = append(all, nodeapi.History{Namespace: owner.Namespace, Name: owner.Name, UID: owner.UID, Newest: own[len(own)-1].Time})
		}
	}
	return json.NewEncoder(w).Encode(all)
}

func (s *server) checkpoints(w http.ResponseWriter, r *http.Request) error {
	return json.NewEncoder(w).Encode(s.history.Points(ownerOf(r)))
}

func (s *server) removeHistory(w http.ResponseWriter, r *http.Request) error {
	if s.pods.IsInUse(ownerOf(r).UID) { // It could add another checkpoint.
		http.Error(w, "the sandbox still has a Pod", http.StatusConflict)
		return nil
	}
	s.history.Remove(ownerOf(r))
	return json.NewEncoder(w).Encode(struct{}{})
}

func (s *server) checkpoint(w http.ResponseWriter, r *http.Request) error {
	point, err := s.pods.Checkpoint(r.Context(), types.UID(r.PathValue("pod")), ownerOf(r).UID)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(point)
}

func (s *server) diff(w http.ResponseWriter, r *http.Request) error {
	var request nodeapi.DiffRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	result, err := s.differ.Diff(r.Context(), r.PathValue("namespace"), request)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(result)
}
