// Package endpoints keeps each source's provider row compiled with its secrets.
package endpoints

import (
	"sync"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

// A Cache is safe for concurrent use.
type Cache struct {
	certs    provider.CertFunc
	compiled sync.Map // relay.SourceID to *entry
}

type entry struct {
	version  int64
	endpoint *provider.Endpoint
	err      error
}

// New returns an empty cache. certs may be nil if no source is PayPal's.
func New(certs provider.CertFunc) *Cache { return &Cache{certs: certs} }

// For returns the endpoint of this version of a source, or of a later one.
func (c *Cache) For(source *relay.Source) (*provider.Endpoint, error) {
	if known, ok := c.compiled.Load(source.ID); ok {
		if e := known.(*entry); e.version >= source.Version {
			return e.endpoint, e.err
		}
	}
	e := &entry{version: source.Version}
	e.endpoint, e.err = provider.NewEndpoint(source.SourceSettings, c.certs)
	c.compiled.Store(source.ID, e)
	return e.endpoint, e.err
}
