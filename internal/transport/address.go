package transport

import (
	"net/netip"
	"slices"

	"code.dny.dev/ssrf"
)

// A reach is how far a client may dial.
type reach int

const (
	reachPrivate reach = iota // the operator's own URLs
	reachAllowed              // public addresses, and the ranges that the operator allows
	reachPublic
)

// A refusal is why the address rule forbids an address. It does not name the
// address, which would tell a restricted user what internal names resolve to.
type refusal string

const (
	refusedMetadata refusal = "a link-local or cloud metadata address, which is never allowed"
	refusedListener refusal = "one of Weir's own listeners, which is never allowed"
	refusedPrivate  refusal = "not a public address; the operator can allow its range with allow_private"
)

func (r refusal) Error() string { return "blocked: the host is " + string(r) }

var (
	metadataRanges = []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"), // link-local, where most clouds keep theirs
		netip.MustParsePrefix("fe80::/10"),
		netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba
		netip.MustParsePrefix("168.63.129.16/32"),       // Azure's WireServer
		netip.MustParsePrefix("192.0.0.192/32"),         // Oracle Classic
		netip.MustParsePrefix("fd00:ec2::/32"),          // AWS, with EKS pod identity
		netip.MustParsePrefix("fd20:ce::254/128"),       // Google
		netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle
		netip.MustParsePrefix("fd00:42::42/128"),        // Scaleway
		netip.MustParsePrefix("fd00:a9fe:a9fe::1/128"),  // Akamai
	}

	// ipv4Carriers are the IPv6 ranges that lead to an IPv4 address held inside them.
	ipv4Carriers = []struct {
		netip.Prefix
		offset int
		mask   byte
	}{
		{ssrf.IPv6NAT64Prefix, 12, 0},
		{netip.MustParsePrefix("64:ff9b:1::/48"), 12, 0},  // local NAT64
		{netip.MustParsePrefix("::/96"), 12, 0},           // IPv4-compatible
		{netip.MustParsePrefix("::ffff:0:0:0/96"), 12, 0}, // SIIT
		{netip.MustParsePrefix("2002::/16"), 2, 0},        // 6to4
		{netip.MustParsePrefix("2001::/32"), 12, 0xff},    // Teredo
	}

	publicOnly = ssrf.New()
)

// rules are the parts of the address rule that vary. They never change once published.
type rules struct {
	listeners []netip.AddrPort
	allowed   []netip.Prefix
}

// check applies the address rule. isLocal reports whether this machine has an address.
func (r *rules) check(target netip.AddrPort, limit reach, isLocal func(netip.Addr) bool) error {
	addr := plain(target.Addr())
	inner := carriedIPv4(addr)
	if within(metadataRanges, addr) || within(metadataRanges, inner) {
		return refusedMetadata
	}
	if r.listensOn(addr, target.Port(), isLocal) || r.listensOn(inner, target.Port(), isLocal) {
		return refusedListener
	}
	// An IPv6-only host reaches the IPv4 internet through NAT64.
	if ssrf.IPv6NAT64Prefix.Contains(addr) {
		addr = inner
	}
	if limit == reachPrivate || publicOnly.SafeAddr(addr) == nil || limit == reachAllowed && within(r.allowed, addr) {
		return nil
	}
	return refusedPrivate
}

func (r *rules) listensOn(addr netip.Addr, port uint16, isLocal func(netip.Addr) bool) bool {
	return slices.ContainsFunc(r.listeners, func(listener netip.AddrPort) bool {
		bound := plain(listener.Addr())
		switch {
		case listener.Port() != port:
			return false
		case bound == addr, addr.IsUnspecified(): // dialling 0.0.0.0 reaches this machine
			return true
		}
		wildcard := bound.IsUnspecified() || !bound.IsValid()
		return wildcard && (addr.IsLoopback() || isLocal(addr))
	})
}

// plain strips what would keep a prefix from matching: the zone and the IPv4 mapping.
func plain(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }

// carriedIPv4 returns the IPv4 address that addr leads to, or else addr.
func carriedIPv4(addr netip.Addr) netip.Addr {
	if addr.IsLoopback() || addr.IsUnspecified() {
		return addr
	}
	for _, carrier := range ipv4Carriers {
		if carrier.Contains(addr) {
			outer := addr.As16()
			var inner [4]byte
			for i := range inner {
				inner[i] = outer[carrier.offset+i] ^ carrier.mask
			}
			return netip.AddrFrom4(inner)
		}
	}
	return addr
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}
