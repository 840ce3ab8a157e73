package provider

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A WeirSigner makes the Weir-Signature header. It is safe for concurrent use.
type WeirSigner struct{ key *key }

var (
	decodedWeirScheme = use(scheme{key: whsecKey})
	literalWeirScheme = use(scheme{})
)

// NewWeirSigner prepares a signing secret. One that starts with whsec_ is decoded
// as the Standard Webhooks libraries do, and any other is the key as it is written.
func NewWeirSigner(secret string) (*WeirSigner, error) {
	secret = cleanSecret(secret)
	if secret == "" {
		return nil, errors.New("the signing secret is empty")
	}
	s := literalWeirScheme
	if strings.HasPrefix(secret, whsec) {
		s = decodedWeirScheme
	}
	k, err := newKey(s, secret)
	if err != nil {
		return nil, fmt.Errorf("the signing secret %w", err)
	}
	return &WeirSigner{k}, nil
}

// Sign returns "v1," and the Standard Webhooks signature of the id, the time in Unix seconds, and the body.
func (w *WeirSigner) Sign(id string, at time.Time, body []byte) string {
	m := open(nil)
	defer m.close()
	m.scratch = append(strconv.AppendInt(append(append(m.scratch, id...), '.'), at.Unix(), 10), '.')
	var room [sha512.Size]byte
	value := append(room[:0], "v1,"...)
	w.key.withSum([3][]byte{m.scratch, body}, func(sum []byte) { value = inBase64.append(value, sum) })
	return string(value)
}

// WeirSignature is a WeirSigner for one use. A secret that NewWeirSigner would refuse is the key as it is written.
func WeirSignature(secret, id string, at time.Time, body []byte) string {
	signer, err := NewWeirSigner(secret)
	if err != nil {
		k, _ := newKey(literalWeirScheme, secret) // any text is a key
		signer = &WeirSigner{k}
	}
	return signer.Sign(id, at, body)
}
