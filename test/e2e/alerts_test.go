package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func TestOutageAlertsOnceAThresholdWhateverTheChannelDoes(t *testing.T) {
	for name, status := range map[string]int{"absent": 0, "broken": http.StatusBadGateway, "working": http.StatusOK} {
		t.Run(name, func(t *testing.T) {
			storetest.OnBoth(t, func(t *testing.T, db storetest.Database) { rideOutOutage(t, db, status) })
		})
	}
}

func rideOutOutage(t *testing.T, db storetest.Database, channelStatus int) {
	const events = 500
	handler, channel := rig.NewHandler(t), rig.NewHandler(t)
	// All fail together, or the pause would spare most of them.
	allSent := make(chan struct{})
	handler.Answer(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-allSent:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusInternalServerError)
	})
	config := rig.Config("paddle", handler.URL, "concurrency: 500", "timeout: 300s", "probe: 1ms", "retry: {initial: 1ms, max: 1ms}")
	if channelStatus != 0 {
		channel.Answer(rig.Status(channelStatus))
		config += "alerts:\n  - webhook: " + channel.URL + "/MARKER\n"
	}
	weir := rig.Start(t, db, config)
	for i := range events {
		weir.MustSend("paddle", rig.Update(fmt.Sprint(i)))
	}
	handler.Await(events)
	close(allSent)
	weir.AwaitLog(`"type":"destination.paused"`)
	weir.Stop()
	weir.Start()
	handler.Await(len(handler.Received()) + 5) // probes, which do not alert
	handler.Answer(nil)
	weir.AwaitLog(`"type":"destination.recovered"`)
	if log := weir.Log(); strings.Count(log, `"msg":"alert"`) != 4 || strings.Contains(log, "MARKER") {
		t.Errorf("want four alerts and no secret in the log:\n%s", log)
	}
	if channelStatus == 0 {
		return
	}

	channel.Answer(nil)
	var ids, alerts []string
	storetest.Eventually(t, "the channel has heard of the recovery", func() bool {
		ids, alerts = nil, nil
		for _, request := range channel.Received() {
			if id := request.Header.Get("Weir-Id"); !slices.Contains(ids, id) {
				ids = append(ids, id)
				alerts = append(alerts, gjson.GetBytes(request.Body, "[type,consecutive_failures]").Raw)
			}
		}
		return len(alerts) > 0 && strings.Contains(alerts[len(alerts)-1], "recovered")
	})
	want := []string{`["destination.failing",1]`, `["destination.failing",5]`, `["destination.paused",20]`}
	if !slices.Equal(alerts[:len(alerts)-1], want) {
		t.Errorf("got %s", alerts)
	}
}
