package relay

// A CustomProvider is a provider's row as a user writes it.
type CustomProvider struct {
	// Algorithm is how requests are authenticated, such as hmac-sha256.
	Algorithm string `json:"algorithm,omitempty"`
	// Header carries the signature or token.
	Header string `json:"header,omitempty"`
}
