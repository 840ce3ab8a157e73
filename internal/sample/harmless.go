package sample

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weirhq/weir/internal/relay"
)

// TestType is the type of a test event, wherever the provider lets a type be any text.
const TestType = "weir.test"

// A shape says where a provider writes an event's id and type. $id, $type, $note,
// $number, $time, $unix and $ms are filled in.
type shape struct {
	body    string
	headers []string
	// eventType stands in for TestType.
	eventType string
}

const (
	plainBody   = `{"id":"$id","type":"$type","timestamp":"$time","data":{"note":"$note"}}`
	noteBody    = `{"note":"$note","sent_at":"$time","test_id":"$id"}`
	formEncoded = "application/x-www-form-urlencoded"
)

var standardShape = shape{body: plainBody, headers: []string{"Webhook-Id", "$id"}}

var shapes = map[string]shape{
	"adyen":             {body: `{"live":"false","notificationItems":[{"NotificationRequestItem":{"additionalData":{},"amount":{"currency":"EUR","value":0},"eventCode":"$type","eventDate":"$time","merchantAccountCode":"WeirTest","merchantReference":"$id","pspReference":"$id","reason":"$note","success":"false"}}]}`},
	"bitbucket":         {body: noteBody, headers: []string{"X-Event-Key", "$type", "X-Request-UUID", "$id"}},
	"calcom":            {body: `{"triggerEvent":"$type","createdAt":"$time","payload":` + noteBody + `}`},
	"calendly":          {body: `{"event":"$type","created_at":"$time","payload":` + noteBody + `}`},
	"chargebee":         {body: `{"id":"$id","event_type":"$type","occurred_at":$unix,"object":"event","api_version":"v2","content":{"note":"$note"}}`},
	"coinbase-commerce": {body: `{"id":"$id","attempt_number":1,"event":{"id":"$id","resource":"event","type":"$type","created_at":"$time","data":{"note":"$note"}}}`},
	"creem":             {body: `{"id":"$id","eventType":"$type","created_at":$ms,"object":{"note":"$note"}}`},
	"discord":           {body: `{"version":1,"type":1,"event":{"type":"$type","timestamp":"$time","data":` + noteBody + `}}`},
	"dropbox":           {body: `{"list_folder":{"accounts":[]},"delta":{"users":[]}}`},
	"fastspring":        {body: `{"events":[{"id":"$id","live":false,"processed":false,"type":"$type","created":$ms,"data":{"note":"$note"}}]}`},
	"gitea":             {body: noteBody, headers: []string{"X-Gitea-Event", "$type", "X-Gitea-Delivery", "$id"}},
	"github":            {body: `{"zen":"$note","hook_id":1}`, headers: githubHeaders("$type", "$id"), eventType: "ping"},
	"gitlab":            {body: `{"object_kind":"$type","note":"$note"}`, headers: []string{"X-Gitlab-Event", "$type", "Idempotency-Key", "$id", "Webhook-Id", "$id"}},
	"gumroad":           {body: `resource_name=$type&test=true&test_id=$id`, headers: []string{"Content-Type", formEncoded}},
	"hubspot":           {body: `[{"eventId":$number,"subscriptionId":0,"occurredAt":$ms,"subscriptionType":"$type","attemptNumber":0,"note":"$note"}]`},
	"intercom":          {body: `{"type":"notification_event","id":"$id","topic":"$type","created_at":$unix,"data":{"item":{"note":"$note"}}}`},
	"lemonsqueezy":      {body: `{"meta":{"test_mode":true,"event_name":"$type"},"data":{"type":"tests","id":"$number","attributes":{"note":"$note","sent_at":"$time"}}}`, headers: []string{"X-Event-Name", "$type"}},
	"line":              {body: `{"destination":"weir","events":[{"type":"$type","webhookEventId":"$id","timestamp":$ms,"mode":"standby","deliveryContext":{"isRedelivery":false}}]}`},
	"linear":            {body: `{"type":"$type","createdAt":"$time","data":{"note":"$note"},"webhookTimestamp":$ms}`, headers: []string{"Linear-Delivery", "$id", "Linear-Event", "$type"}},
	"mailgun":           {body: `{"signature":{"timestamp":"$unix","token":"$id","signature":""},"event-data":{"id":"$id","event":"$type","timestamp":$unix,"note":"$note"}}`},
	"meta":              {body: `{"object":"$type","entry":[{"id":"0","time":$unix,"changes":[{"field":"$type","value":` + noteBody + `}]}]}`},
	"midtrans":          {body: `{"transaction_id":"$id","transaction_status":"$type","order_id":"$id","status_code":"404","status_message":"$note","gross_amount":"0.00","signature_key":""}`},
	"paddle":            {body: `{"event_id":"$id","event_type":"$type","occurred_at":"$time","notification_id":"$id","data":{"note":"$note"}}`, headers: []string{"Paddle-Version", "1"}},
	"paddle-classic":    {body: `alert_id=$number&alert_name=$type`, headers: []string{"Content-Type", formEncoded}},
	"pagerduty":         {body: `{"event":{"id":"$id","event_type":"$type","occurred_at":"$time","data":{"note":"$note"}}}`, headers: []string{"X-Webhook-Id", "$id"}},
	"paypal":            {body: `{"id":"$id","event_type":"$type","create_time":"$time","summary":"$note","resource":{}}`},
	"paystack":          {body: `{"event":"$type","data":` + noteBody + `}`},
	"postmark":          {body: `{"RecordType":"$type","MessageID":"$id","Details":"$note"}`},
	"razorpay":          {body: `{"entity":"event","event":"$type","contains":[],"payload":{"note":"$note"},"created_at":$unix}`, headers: []string{"X-Razorpay-Event-Id", "$id"}},
	"replicate":         {body: `{"id":"$id","status":"$type","logs":"$note"}`, headers: standardShape.headers},
	"revenuecat":        {body: `{"api_version":"1.0","event":{"id":"$id","type":"$type","event_timestamp_ms":$ms,"environment":"SANDBOX"}}`, eventType: "TEST"},
	"sendgrid":          {body: `[{"sg_event_id":"$id","event":"$type","timestamp":$unix,"note":"$note"}]`},
	"sentry":            {body: `{"data":` + noteBody + `}`, headers: []string{"Sentry-Hook-Resource", "$type"}},
	"shopify":           {body: noteBody, headers: shopifyHeaders("$type", "$id", "$id", "$time")},
	"slack":             {body: `{"type":"event_callback","event_id":"$id","event_time":$unix,"event":{"type":"$type","note":"$note"}}`},
	"square":            {body: `{"event_id":"$id","type":"$type","created_at":"$time","data":{"note":"$note"}}`},
	"stripe":            {body: `{"id":"$id","object":"event","api_version":"` + stripeVersion + `","created":$unix,"livemode":false,"type":"$type","data":{"object":{"note":"$note"}}}`},
	"svix":              {body: plainBody, headers: []string{"Svix-Id", "$id"}},
	"telegram":          {body: `{"update_id":$number,"$type":{"note":"$note"}}`},
	"twilio":            {body: `EventType=$type&TestId=$id`, headers: []string{"Content-Type", formEncoded, "I-Twilio-Idempotency-Token", "$id"}},
	"twitch": {body: `{"subscription":{"type":"$type","version":"1"},"event":{"note":"$note"}}`, headers: []string{
		"Twitch-Eventsub-Message-Type", "notification", "Twitch-Eventsub-Message-Id", "$id", "Twitch-Eventsub-Subscription-Type", "$type",
	}},
	"typeform":    {body: `{"event_id":"$id","event_type":"$type","note":"$note"}`},
	"woocommerce": {body: noteBody, headers: []string{"X-WC-Webhook-Topic", "$type"}},
	"xendit":      {body: `{"event":"$type","created":"$time","data":{"note":"$note"}}`, headers: []string{"Webhook-Id", "$id"}},
	"xero":        {body: `{"events":[{"resourceId":"$id","eventType":"$type","eventCategory":"TEST","eventDateUtc":"$time"}],"firstEventSequence":0,"lastEventSequence":0}`},
	"zoom":        {body: `{"event":"$type","event_ts":$ms,"payload":` + noteBody + `}`},
}

// Test returns an event that asks nothing of a handler: it is no purchase, and
// names no customer or entity. A provider without a shape of its own gets that
// of Standard Webhooks, with "id" and "type" in the body too.
func Test(provider string, seed uint64, now time.Time) Event {
	form := shapeOf(provider)
	event := Event{Type: cmp.Or(form.eventType, TestType), At: now.UTC()}
	event.Request = relay.Request{
		Method: http.MethodPost,
		Header: Header(provider, event.Type, seed, now),
		Body:   []byte(filler(event.Type, seed, now).Replace(form.body)),
	}
	return event
}

// Header returns what a provider sends beside a body of the given type, which may be empty.
func Header(provider, eventType string, seed uint64, now time.Time) http.Header {
	header, fill := jsonHeader(shapeOf(provider).headers...), filler(eventType, seed, now)
	for name, values := range header {
		if values[0] = fill.Replace(values[0]); values[0] == "" {
			delete(header, name)
		}
	}
	return header
}

func shapeOf(provider string) shape {
	if form, ok := shapes[provider]; ok {
		return form
	}
	return standardShape
}

func filler(eventType string, seed uint64, now time.Time) *strings.Replacer {
	s := story{Options: Options{Seed: seed}}
	return strings.NewReplacer(
		"$id", s.ID("test"), "$number", s.Number("test"), "$type", eventType,
		"$note", "A test event from Weir. Nothing happened.", "$time", now.UTC().Format(time.RFC3339Nano),
		"$unix", strconv.FormatInt(now.Unix(), 10), "$ms", strconv.FormatInt(now.UnixMilli(), 10),
	)
}
