package provider

import (
	"net/url"
	"regexp"
	"strings"
)

func rawQuery(address string) string {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	return query
}

func queryOf(address string) url.Values {
	// The parameters that can be read come back beside any error.
	values, _ := url.ParseQuery(rawQuery(address))
	return values
}

// withQuery adds encoded parameters to a URL, and leaves the rest as it is written.
func withQuery(address, query string) string {
	if query == "" {
		return address
	}
	address, _, _ = strings.Cut(address, "#")
	if rawQuery(address) == "" {
		return strings.TrimSuffix(address, "?") + "?" + query
	}
	return address + "&" + query
}

// withParameter adds a parameter that the URL lacks.
func withParameter(address, name, value string) string {
	if queryOf(address).Has(name) {
		return address
	}
	return withQuery(address, name+"="+url.QueryEscape(value))
}

var userInfo = regexp.MustCompile(`^([^/?#]*//)[^/?#]*@`)

// asReceived takes the credentials and the fragment off a URL, since its receiver sees neither there.
func asReceived(address string) string {
	address, _, _ = strings.Cut(address, "#")
	if strings.Contains(address, "@") {
		return userInfo.ReplaceAllString(address, "$1")
	}
	return address
}

// withPath gives a URL that has no path the "/" which its receiver sees.
func withPath(address string) string {
	base, _, _ := strings.Cut(address, "?")
	if strings.Count(base, "/") == 2 {
		return base + "/" + address[len(base):]
	}
	return address
}
