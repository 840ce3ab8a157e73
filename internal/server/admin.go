package server

import (
	"net/http"

	"github.com/weirhq/weir/internal/api"
	"github.com/weirhq/weir/internal/web"
)

func (s *Server) adminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", serveHealth)
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("GET /metrics", api.Metrics(s.control, s.metrics, s.options.MetricsToken))
	mux.Handle("/api/", api.New(s.control))
	mux.Handle("/", web.New(s.control, s.receiver.ClientAddress))
	return mux
}
