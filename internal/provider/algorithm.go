package provider

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha1" //nolint:gosec // some providers sign with it
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
)

// An algorithm is an HMAC, a public-key signature or a fixed credential.
type algorithm struct {
	name string
	// size is a signature's length in bytes, or zero if it varies.
	size int
	// hash is set for an HMAC.
	hash func() hash.Hash
	// parsePublic and verifyPublic are set for a public-key signature.
	parsePublic  func(material []byte) (crypto.PublicKey, error)
	verifyPublic func(key crypto.PublicKey, text, signature []byte) bool
	// fixed says that the secret itself travels in the request.
	fixed bool
}

var (
	hmacSHA1   = &algorithm{name: "HMAC-SHA1", size: sha1.Size, hash: sha1.New}
	hmacSHA256 = &algorithm{name: "HMAC-SHA256", size: sha256.Size, hash: sha256.New}
	hmacSHA512 = &algorithm{name: "HMAC-SHA512", size: sha512.Size, hash: sha512.New}

	edwards = &algorithm{
		name: "Ed25519", size: ed25519.SignatureSize, parsePublic: parseEd25519,
		verifyPublic: func(key crypto.PublicKey, text, signature []byte) bool {
			return ed25519.Verify(key.(ed25519.PublicKey), text, signature)
		},
	}
	ecdsaSHA256 = &algorithm{
		name: "ECDSA-SHA256", parsePublic: parseECDSA,
		verifyPublic: func(key crypto.PublicKey, text, signature []byte) bool {
			digest := sha256.Sum256(text)
			return ecdsa.VerifyASN1(key.(*ecdsa.PublicKey), digest[:], signature)
		},
	}

	fixedCredential = &algorithm{name: "fixed credential", fixed: true}
)

// An encoding is how a signature is written.
type encoding string

const (
	inHex       encoding = "hex"
	inBase64    encoding = "base64"
	inBase64URL encoding = "base64url"
)

// maxSignature is the longest signature in bytes: that of an 8192-bit RSA key.
const maxSignature = 1024

var (
	strictBase64    = base64.StdEncoding.Strict()
	strictBase64URL = base64.RawURLEncoding.Strict()
)

func (e encoding) append(to, signature []byte) []byte {
	switch e {
	case inBase64:
		return strictBase64.AppendEncode(to, signature)
	case inBase64URL:
		return strictBase64URL.AppendEncode(to, signature)
	default:
		return hex.AppendEncode(to, signature)
	}
}

// decode appends a signature to room. It fails unless the signature has the given size, if that is not zero.
func (e encoding) decode(room []byte, text string, size int) ([]byte, bool) {
	if text == "" || len(text) > 2*maxSignature {
		return nil, false
	}
	var err error
	switch e {
	case inBase64:
		room, err = strictBase64.AppendDecode(room, asBytes(text))
	case inBase64URL:
		if len(text)%4 == 0 && text[len(text)-1] == '=' {
			room, err = base64.URLEncoding.AppendDecode(room, asBytes(text))
		} else {
			room, err = strictBase64URL.AppendDecode(room, asBytes(text))
		}
	default:
		room, err = hex.AppendDecode(room, asBytes(text))
	}
	return room, err == nil && (size == 0 || len(room) == size)
}
