package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"

	"github.com/tidwall/gjson"
)

// maxProbe bounds the body of an unsigned handshake, which is read before anything is verified.
const maxProbe = 1024

func answered(reply Reply) (Receipt, bool) { return Receipt{Reply: reply}, true }

func jsonReply(body string) Reply { return typed("application/json", body) }

func jsonString(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func metaSubscribe(e *Endpoint, m *message) (Receipt, bool) {
	if m.Method != http.MethodGet || m.peek("query:hub.mode") != "subscribe" {
		return Receipt{}, false
	}
	forbidden := Reply{Status: http.StatusForbidden}
	if e.verifyToken == "" {
		return Receipt{Reply: forbidden, Rejection: reject(CodeNoSecret, "Meta asked to subscribe, and the source has no verify_token")}, true
	}
	if !sameSecret(m.peek("query:hub.verify_token"), asBytes(e.verifyToken)) {
		return Receipt{Reply: forbidden, Rejection: reject(CodeMismatch, "Meta's hub.verify_token is not the source's verify_token")}, true
	}
	return answered(typed("text/plain", m.peek("query:hub.challenge")))
}

func dropboxChallenge(_ *Endpoint, m *message) (Receipt, bool) {
	challenge := m.peek("query:challenge")
	if m.Method != http.MethodGet || challenge == "" {
		return Receipt{}, false
	}
	return answered(typed("text/plain", challenge))
}

func headProbe(_ *Endpoint, m *message) (Receipt, bool) {
	return Receipt{Reply: emptyOK()}, m.Method == http.MethodHead
}

func smallPost(m *message) bool { return m.Method == http.MethodPost && len(m.Body) <= maxProbe }

func slackSSLCheck(_ *Endpoint, m *message) (Receipt, bool) {
	return Receipt{Reply: emptyOK()}, smallPost(m) && m.isForm() && m.peek("ssl_check") == "1"
}

var wooCommercePingBody = regexp.MustCompile(`^webhook_id=\d+$`)

func wooCommercePing(_ *Endpoint, m *message) (Receipt, bool) {
	return Receipt{Reply: emptyOK()}, smallPost(m) && wooCommercePingBody.Match(m.Body)
}

// notionToken cannot be authenticated, so it is only kept for the operator to read, and never becomes a secret by itself.
func notionToken(_ *Endpoint, m *message) (Receipt, bool) {
	return Receipt{Reply: emptyOK(), Captured: true}, smallPost(m) && m.peek("verification_token") != "" && m.peek("type") == ""
}

func slackChallenge(m *message, _ *key) (Receipt, bool) {
	if m.peek("type") != "url_verification" {
		return Receipt{}, false
	}
	return answered(jsonReply(`{"challenge":` + jsonString(m.peek("challenge")) + `}`))
}

func twitchChallenge(m *message, _ *key) (Receipt, bool) {
	if m.Header.Get("Twitch-Eventsub-Message-Type") != "webhook_callback_verification" {
		return Receipt{}, false
	}
	return answered(typed("text/plain", m.peek("challenge")))
}

// zoomValidation answers with an HMAC under the signing key. For an unverified caller that would be a valid event signature.
func zoomValidation(m *message, k *key) (Receipt, bool) {
	if m.peek("event") != "endpoint.url_validation" {
		return Receipt{}, false
	}
	if k == nil {
		return refused(reject(CodeNoSecret, "Zoom's URL validation is answered only by a source that verifies")), true
	}
	plain := m.peek("payload.plainToken")
	encrypted := hex.EncodeToString(hmacOf(sha256.New, k.material, plain))
	return answered(jsonReply(`{"plainToken":` + jsonString(plain) + `,"encryptedToken":"` + encrypted + `"}`))
}

// emptyBatch is how LINE and Xero test a URL.
func emptyBatch(m *message, _ *key) (Receipt, bool) {
	return Receipt{Reply: emptyOK()}, m.json("events").IsArray() && !m.json("events.0").Exists()
}

// Discord's interactions and webhook events share a scheme, and type 1 means a ping only in the first.
func discordPing(m *message, _ *key) (Receipt, bool) {
	switch kind := m.peek("type"); {
	case kind == "0":
		return answered(discordNoContent())
	case kind == "1" && !m.json("event").IsObject():
		return answered(jsonReply(`{"type":1}`))
	}
	return Receipt{}, false
}

// discordAnswer defers an interaction, so that the handler can follow up with its token.
func discordAnswer(m *message) Reply {
	switch m.peek("type") {
	case "2", "5": // a command, a modal
		return jsonReply(`{"type":5}`)
	case "3": // a component
		return jsonReply(`{"type":6}`)
	case "4": // autocomplete, which cannot be deferred
		return jsonReply(`{"type":8,"data":{"choices":[]}}`)
	}
	return discordNoContent()
}

// discordNoContent has the Content-Type that Discord wants even without a body.
func discordNoContent() Reply {
	return Reply{Status: http.StatusNoContent, Header: http.Header{"Content-Type": {"application/json"}}}
}

func emptyTwiML(*message) Reply { return typed("text/xml", "<Response/>") }
