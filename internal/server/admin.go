package server

import (
	"net/http"

	"github.com/weirhq/weir/internal/api"
	"github.com/weirhq/weir/internal/control"
)

func (s *Server) adminHandler() http.Handler {
	operations := control.New(control.Options{
		Store: s.store, Network: s.network, Log: s.log, OperatorToken: s.options.Token, PublicURL: s.InboundURL(),
		Endpoints: s.endpoints, Receiver: s.receiver, KeyPlace: s.key.Place(),
	})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", serveHealth)
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("/api/", api.New(operations))
	return mux
}
