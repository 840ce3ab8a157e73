// Package seal encrypts what Weir stores.
//
// The master key wraps a Ring, which holds one secret for keyed hashes and one
// for each generation of data. Data keys are derived from a generation's secret
// and a random salt, so they change at each start and after every 2^28 uses
// without a write to the store.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
)

// A Key is a 256-bit secret.
type Key [32]byte

// NewKey returns a random key.
func NewKey() Key {
	var key Key
	_, _ = rand.Read(key[:])
	return key
}

// ParseKey reads 64 hex digits, with any space or byte order mark around them.
func ParseKey(text string) (Key, error) {
	var key Key
	raw, err := hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")))
	if err != nil || len(raw) != len(key) {
		return key, errors.New("a key is 64 hex digits; make one with `openssl rand -hex 32`")
	}
	return Key(raw), nil
}

// Hex is the key as ParseKey reads it.
func (k Key) Hex() string { return hex.EncodeToString(k[:]) }

// Fingerprint recognises the key without revealing it.
func (k Key) Fingerprint() []byte {
	sum := sha256.Sum256(append([]byte("weir key fingerprint "), k[:]...))
	return sum[:16]
}

// String keeps keys out of logs.
func (Key) String() string { return "[key]" }

// aead is AES-256-GCM with random nonces. Neither call can fail on a 32-byte key.
func (k Key) aead() cipher.AEAD {
	block, err := aes.NewCipher(k[:])
	if err != nil {
		panic(err)
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err)
	}
	return gcm
}
