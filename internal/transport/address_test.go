package transport

import (
	"errors"
	"net/netip"
	"testing"
)

func TestAddressRule(t *testing.T) {
	r := rules{
		listeners: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:7481"), netip.MustParseAddrPort("[::]:7480")},
		allowed:   []netip.Prefix{netip.MustParsePrefix("10.9.0.0/16"), netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fd00::/16")},
	}
	local := func(addr netip.Addr) bool { return addr == netip.MustParseAddr("10.9.0.5") }
	tests := map[string]struct {
		want    [3]error // by reach
		targets []string
	}{
		"public": {[3]error{}, []string{
			"93.184.216.34:443", "93.184.216.34:7480", "172.32.0.1:80", "[2606:4700::1]:443",
			"[::ffff:93.184.216.34]:80", "[64:ff9b::5db8:d822]:443",
		}},
		"allowed": {[3]error{nil, nil, refusedPrivate}, []string{
			"10.9.3.4:80", "10.9.0.6:7480", "10.9.0.5:7481", "[::ffff:10.9.3.4]:80", "[fd00::1%eth0]:80",
		}},
		"private": {[3]error{nil, refusedPrivate, refusedPrivate}, []string{
			"127.0.0.1:80", "127.0.0.2:7481", "[::1]:80", "[::1]:7481", "0.0.0.0:80", "0.1.2.3:80", "[::]:80", "10.0.0.1:80",
			"172.16.0.1:80", "192.168.1.1:80", "100.64.0.1:80", "198.18.0.1:80", "192.0.2.1:80", "224.0.0.1:80",
			"255.255.255.255:80", "[fc00::1]:80", "[fec0::1]:80", "[ff02::1]:80", "[2001:db8::1]:80", "[2001:db8::1%eth0]:80",
			"[::ffff:127.0.0.1]:80", "[::127.0.0.1]:80", "[64:ff9b::a00:1]:80", "[64:ff9b:1::5db8:d822]:80", "[2002:7f00:1::]:80",
		}},
		"metadata": {[3]error{refusedMetadata, refusedMetadata, refusedMetadata}, []string{
			"169.254.169.254:80", "169.254.170.2:80", "100.100.100.200:80", "168.63.129.16:80", "192.0.0.192:80",
			"[fe80::1]:80", "[fe80::a9fe:a9fe%eth0]:80", "[fd00:ec2::254]:80", "[fd00:ec2::23%1]:80", "[fd20:ce::254]:80",
			"[fd00:c1::a9fe:a9fe]:80", "[fd00:42::42]:80", "[fd00:a9fe:a9fe::1]:80",
			"[::ffff:169.254.169.254]:80", "[::169.254.169.254]:80", "[::ffff:0:a9fe:a9fe]:80", "[64:ff9b::a9fe:a9fe]:80",
			"[64:ff9b:1::a9fe:a9fe]:80", "[2002:a9fe:a9fe::1]:80", "[2001::5601:5601]:80",
		}},
		"listeners": {[3]error{refusedListener, refusedListener, refusedListener}, []string{
			"127.0.0.1:7481", "[::ffff:127.0.0.1]:7481", "0.0.0.0:7481", "[::]:7481",
			"127.0.0.1:7480", "127.8.8.8:7480", "[::1]:7480", "10.9.0.5:7480", "[64:ff9b::a09:5]:7480",
		}},
	}
	for name, test := range tests {
		for _, target := range test.targets {
			for limit, want := range test.want {
				if got := r.check(netip.MustParseAddrPort(target), reach(limit), local); !errors.Is(got, want) {
					t.Errorf("%s: %s with reach %d: got %v, want %v", name, target, limit, got, want)
				}
			}
		}
	}
}
