package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// paddleTolerance bounds how long a captured request stays valid.
const paddleTolerance = 5 * time.Minute

func readPaddle(body []byte, header http.Header, secret string) (*change, error) {
	if err := verifyPaddle(body, header.Get("Paddle-Signature"), secret); err != nil {
		return nil, err
	}
	var event struct {
		ID         string    `json:"event_id"`
		Type       string    `json:"event_type"`
		OccurredAt time.Time `json:"occurred_at"`
		Data       struct {
			ID           string `json:"id"`
			Status       string `json:"status"`
			Subscription string `json:"subscription_id"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &event); err != nil {
		return nil, err
	}
	key := "paddle:" + event.ID
	switch {
	case strings.HasPrefix(event.Type, "subscription."):
		return snapshot(key, event.Data.ID, event.Data.Status, event.OccurredAt, event.Type == "subscription.created"), nil
	case event.Type == "transaction.completed" && event.Data.Subscription != "":
		return &change{key: key, subscription: event.Data.Subscription, email: "receipt"}, nil
	}
	return nil, nil
}

// verifyPaddle checks a header of the form ts=<seconds>;h1=<hex>[;h1=<hex>].
func verifyPaddle(body []byte, header, secret string) error {
	var timestamp string
	var signatures []string
	for item := range strings.SplitSeq(header, ";") {
		switch name, value, _ := strings.Cut(item, "="); name {
		case "ts":
			timestamp = value
		case "h1":
			signatures = append(signatures, value)
		}
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > paddleTolerance {
		return errors.New("the signature's time is missing or too far off")
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + ":"))
	mac.Write(body)
	expected := []byte(hex.EncodeToString(mac.Sum(nil)))
	if !slices.ContainsFunc(signatures, func(given string) bool { return hmac.Equal([]byte(given), expected) }) {
		return errors.New("no signature matches")
	}
	return nil
}
