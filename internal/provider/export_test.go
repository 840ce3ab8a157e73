package provider

import "crypto/x509"

// Trust makes the PEM certificates the endpoint's only roots.
func Trust(e *Endpoint, certificates string) {
	e.roots = x509.NewCertPool()
	e.roots.AppendCertsFromPEM([]byte(certificates))
}

// PHPSerialize is exported for its fuzz target.
var PHPSerialize = phpSerialize
