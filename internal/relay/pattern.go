package relay

import "strings"

// MatchType matches an event type, in any letter case, against a pattern in which * is any text.
func MatchType(pattern, eventType string) bool {
	if !strings.Contains(pattern, "*") {
		return strings.EqualFold(pattern, eventType)
	}
	head, pattern, _ := strings.Cut(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(eventType), head)
	for ok {
		part, more, wild := strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(rest, part)
		}
		_, rest, ok = strings.Cut(rest, part)
		pattern = more
	}
	return false
}
