package server

import (
	"io"
	"net/http"
)

func serveHealth(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// serveReadiness needs no credentials, so it gives no reason.
func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if s.stopping.Load() || s.store.Ready(r.Context()) != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	serveHealth(w, r)
}
