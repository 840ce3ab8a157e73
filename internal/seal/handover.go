package seal

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/subtle"
)

// A rotation must reach running nodes that know only the old master key. Sealing
// the new ring under the old one would hand it to whoever stole that, so it is
// encrypted (RFC 9180) to a key pair that each process made when it started.

var (
	handoverKEM  = hpke.DHKEM(ecdh.X25519())
	handoverInfo = []byte("weir ring handover 1")
)

func newRecipient() hpke.PrivateKey {
	key, err := handoverKEM.GenerateKey()
	if err != nil {
		panic(err) // only if the system has no randomness
	}
	return key
}

// PublicKey is what HandTo needs to reach this ring and its successors.
func (r *Ring) PublicKey() []byte { return r.recipient.PublicKey().Bytes() }

// HandTo encrypts the ring for the one process whose ring has that public key.
func (r *Ring) HandTo(publicKey []byte) ([]byte, error) {
	key, err := handoverKEM.NewPublicKey(publicKey)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), handoverInfo, r.marshal())
}

// Receive reads what HandTo wrote. Anyone can encrypt to a public key, so it
// takes only a ring that holds all of r's secrets.
func (r *Ring) Receive(handover []byte) (*Ring, error) {
	plain, err := hpke.Open(r.recipient, hpke.HKDFSHA256(), hpke.AES256GCM(), handoverInfo, handover)
	known := r.marshal()
	if err != nil || len(plain) < len(known) || subtle.ConstantTimeCompare(plain[:len(known)], known) != 1 {
		return nil, ErrDamaged
	}
	return unmarshal(plain, r.recipient)
}
