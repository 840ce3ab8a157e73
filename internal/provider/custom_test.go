package provider_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

// Each row describes a provider of the catalogue, and so must agree with its vectors.
func TestCustomRowsAgreeWithTheVectors(t *testing.T) {
	rows := map[string]relay.CustomProvider{
		"stripe":   {Header: "stripe-signature", Prefix: "v1=", Timestamp: "item:t", Signed: "{timestamp}.{body}", ID: "$.id", Type: ".type"},
		"paystack": {Algorithm: "HMAC-SHA512", Header: "X-Paystack-Signature", Type: "event"},
		"intercom": {Algorithm: "hmac-sha1", Header: "X-Hub-Signature", Prefix: "sha1=", ID: "id", Type: "missing | topic"},
		"svix": {
			Header: "Svix-Signature", Prefix: "v1,", Separator: " ", Encoding: "base64", SecretEncoding: "base64",
			Signed: "{id}.{timestamp}.{body}", Timestamp: "Header: svix-timestamp", ID: "header:svix-id", Type: "type",
		},
		"hubspot": {
			Header: "X-HubSpot-Signature-v3", Encoding: "base64", Signed: "{method}{url}{body}{timestamp}",
			Timestamp: "header:X-HubSpot-Request-Timestamp", TimestampFormat: "milliseconds", Type: "0.subscriptionType",
		},
		"sendgrid": {
			Algorithm: "ecdsa-sha256", Header: "X-Twilio-Email-Event-Webhook-Signature", Encoding: "base64",
			Signed: "{header:X-Twilio-Email-Event-Webhook-Timestamp}{body}", ID: "0.sg_event_id", Type: "0.event",
		},
		"telegram": {Algorithm: "token", Header: "X-Telegram-Bot-Api-Secret-Token", ID: "update_id"},
		"postmark": {Algorithm: "basic", Type: "RecordType"},
	}
	for _, v := range readVectors(t, "vectors.jsonl") {
		row, ok := rows[v.Provider]
		if !ok {
			continue
		}
		e := compile(t, relay.SourceSettings{Provider: "Custom", Custom: &row, Secrets: []string{v.Secret}})
		got := e.Receive(v.request(), v.time())
		if got.Event != v.Valid || got.Facts.DedupeKey != v.EventID || row.Type != "" && got.Facts.Type != v.EventType {
			t.Errorf("%s/%s: got %+v", v.Provider, v.Name, got)
		}
		if later := v.time().Add(time.Hour); v.Valid {
			if out := e.Forward(stored(t, e, v.request(), v.time()), "http://localhost/hook", later); verdict(v.endpoint(t), &out, later) != "ok" {
				t.Errorf("%s/%s: the delivery does not verify", v.Provider, v.Name)
			}
		}
	}
}

func TestCustomKinds(t *testing.T) {
	e := compile(t, relay.SourceSettings{Provider: "custom", Unverified: true, Custom: &relay.CustomProvider{
		Type: "type", Entity: "id", EntityType: "query:kind", Time: "at", Customers: []string{"to.0"}, Dedupe: "body",
		StateTypes: []string{"plan.*"}, PaymentTypes: []string{"*.paid"}, EndingTypes: []string{"Plan.Ended"},
	}})
	for eventType, want := range map[string]relay.Kind{
		"plan.updated": relay.KindState, "plan.paid": relay.KindPayment, "plan.ended": relay.KindEnding, "other": relay.KindUnknown,
	} {
		req := post(`{"type":"` + eventType + `","id":7,"at":1800000000000000,"to":["a@example.com"]}`)
		req.URL += "?kind=plans"
		f := e.Facts(req)
		if f.Kind != want || f.Entity != "plans/7" || !f.OccurredAt.Equal(now) || len(f.Customers) != 1 || f.DedupeKey == "" ||
			f.Ended != (want == relay.KindEnding) || f.Snapshot != (want == relay.KindState || want == relay.KindEnding) {
			t.Errorf("%s: got %+v", eventType, f)
		}
	}
}

func TestBadCustomRows(t *testing.T) {
	type row = relay.CustomProvider
	const header = "X-Signature"
	for _, c := range []struct {
		row  row
		want string
	}{
		{row{}, "header: needs the name"},
		{row{Header: "X Signature"}, "header: \"X Signature\" is not"},
		{row{Header: "Weir-Signature"}, "does not pass on"},
		{row{Algorithm: "md5"}, "algorithm: \"md5\" is not one of basic, ecdsa-sha256"},
		{row{Algorithm: "basic", Header: header}, "header: has no meaning"},
		{row{Algorithm: "token", Header: header, Prefix: "a\r\n"}, "prefix: must be"},
		{row{Header: header, Encoding: "base32"}, "encoding:"},
		{row{Header: header, Signed: "{timestamp}"}, "signed: must hold {body}"},
		{row{Header: header, Signed: "{ts}.{body}"}, "signed: \"{ts}\" is none of"},
		{row{Header: header, Signed: "{timestamp}{body}"}, "timestamp: is missing"},
		{row{Header: header, Timestamp: "header:X-Time"}, "signed: must hold {timestamp}"},
		{row{Header: header, Timestamp: "X-Time"}, "timestamp: must be header:Name"},
		{row{Header: header, Signed: "{timestamp}{body}", Timestamp: "header:x-signature"}, "own header"},
		{row{Header: header, Signed: "{id}{body}", ID: "id"}, "id: must be header:Name"},
		{row{Header: header, Prefix: "v1,", Separator: ","}, "separator:"},
		{row{Header: header, Type: "items[0].type"}, "type: \"items[0].type\" is not a path"},
		{row{Header: header, Methods: []string{"TRACE"}}, "methods:"},
		{row{Header: header, StateTypes: []string{"a"}, Type: "type", Entity: "id"}, "time: is missing"},
		{row{Header: header, TransitionTypes: []string{"a"}, Type: "type", Entity: "id", Time: "at"}, "status: is missing"},
	} {
		_, err := provider.NewEndpoint(relay.SourceSettings{Provider: "custom", Custom: &c.row, Secrets: []string{"a:b"}}, nil)
		if got, ok := errors.AsType[*relay.FieldError](err); !ok || !strings.HasPrefix(got.Field, "custom.") || !strings.Contains(got.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
