// A webhook handler for Paddle and Stripe that survives repeats, overlaps and late events.
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

const maxBody = 2 << 20

// A reader verifies a request and says what it means. A nil change is a type that this app does not use.
type reader func(body []byte, header http.Header, secret string) (*change, error)

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "address to listen on")
	path := flag.String("database", "billing.db", "SQLite file")
	flag.Parse()

	db, err := openBilling(*path)
	if err != nil {
		log.Fatalf("open %s: %v", *path, err)
	}
	mux := http.NewServeMux()
	for name, read := range map[string]reader{"paddle": readPaddle, "stripe": readStripe} {
		variable := strings.ToUpper(name) + "_SECRET"
		// With an empty secret, anyone could sign an event.
		if secret := strings.TrimSpace(os.Getenv(variable)); secret != "" {
			mux.Handle("POST /api/"+name, webhook(db, read, secret))
		} else {
			log.Printf("/api/%s is off: %s is not set", name, variable)
		}
	}
	// For `weir rehearse --state`. It has no authentication, so it is off unless asked for.
	if os.Getenv("EXPOSE_STATE") == "1" {
		mux.Handle("GET /api/state/{id}", showState(db))
	}

	log.Printf("listening on %s", *listen)
	server := &http.Server{Addr: *listen, Handler: mux, ReadTimeout: 30 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func webhook(db billing, read reader, secret string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The signature covers the bytes as sent, so they are verified before anything decodes them.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			http.Error(w, "unreadable body", http.StatusBadRequest)
			return
		}
		change, err := read(body, r.Header, secret)
		if err != nil {
			log.Printf("refused an event: %v", err)
			http.Error(w, "bad signature or event", http.StatusUnauthorized)
			return
		}
		// Repeats and unused types get 200 too, or the provider would keep sending them.
		if change == nil {
			return
		}
		if err := db.apply(r.Context(), *change); err != nil {
			log.Printf("apply %s: %v", change.key, err)
			http.Error(w, "try again", http.StatusInternalServerError)
		}
	}
}

func showState(db billing) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		state, err := db.stateOf(r.Context(), r.PathValue("id"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(state)
	}
}
