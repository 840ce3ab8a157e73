package seal_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/seal"
)

var row = []byte("row 1")

func TestParseKey(t *testing.T) {
	key := seal.NewKey()
	for _, text := range []string{key.Hex(), strings.ToUpper(key.Hex()), "\uFEFF" + key.Hex() + "\r\n", " " + key.Hex()} {
		if got, err := seal.ParseKey(text); err != nil || got != key {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, text := range []string{"", key.Hex()[2:], key.Hex() + "00", "zz" + key.Hex()[2:]} {
		if _, err := seal.ParseKey(text); err == nil || text != "" && strings.Contains(err.Error(), text) {
			t.Errorf("%q: %v", text, err)
		}
	}
	if printed := fmt.Sprintf("%v %s", key, &key); printed != "[key] [key]" {
		t.Errorf("a key prints as %s", printed)
	}
}

func TestSealedValuesComeBackWhole(t *testing.T) {
	ring, random := seal.NewRing(), rand.NewChaCha8([32]byte{})
	// The sizes lie around the buffer that small values share.
	for _, size := range []int{0, 1, 1000, 32<<10 - 20, 32 << 10, 1 << 20} {
		noise := make([]byte, size)
		_, _ = random.Read(noise)
		for _, plain := range [][]byte{noise, bytes.Repeat([]byte("a"), size)} {
			sealed, again := ring.Seal(plain, row), ring.Seal(plain, row)
			if got, err := ring.Open(sealed, row); err != nil || !bytes.Equal(got, plain) {
				t.Errorf("%d bytes: %v", size, err)
			}
			if bytes.Equal(sealed, again) || size >= 16 && bytes.Contains(sealed, plain[:16]) {
				t.Errorf("%d bytes show through", size)
			}
		}
	}
}

func TestAnyChangeIsNoticed(t *testing.T) {
	ring := seal.NewRing()
	sealed := ring.Seal([]byte("ada@example.com"), row)
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, sealed[:i]} {
			if _, err := ring.Open(bad, row); err == nil {
				t.Errorf("a change at byte %d went unnoticed", i)
			}
		}
	}
	if _, err := ring.Open(sealed, []byte("row 2")); !errors.Is(err, seal.ErrDamaged) {
		t.Errorf("in another row: %v", err)
	}
	if _, err := seal.NewRing().Open(sealed, row); !errors.Is(err, seal.ErrDamaged) {
		t.Errorf("in another store: %v", err)
	}
}

func TestOnlyItsMasterKeyUnwrapsARing(t *testing.T) {
	ring, master := seal.NewRing().Rotated(), seal.NewKey()
	if _, err := seal.Unwrap(ring.Wrap(master), seal.NewKey()); !errors.Is(err, seal.ErrWrongKey) {
		t.Errorf("another key: %v", err)
	}
	unwrapped, err := seal.Unwrap(ring.Wrap(master), master)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := unwrapped.Open(ring.Seal(nil, row), row); err != nil || unwrapped.Hash(1, 1, "a") != ring.Hash(1, 1, "a") {
		t.Errorf("it is not the same ring: %v", err)
	}
}

func TestRotation(t *testing.T) {
	old := seal.NewRing()
	rotated := old.Rotated()
	if _, err := rotated.Open(old.Seal(nil, row), row); err != nil || rotated.Hash(1, 1, "a") != old.Hash(1, 1, "a") {
		t.Errorf("what was stored before is lost: %v", err)
	}
	if _, err := old.Open(rotated.Seal(nil, row), row); !errors.Is(err, seal.ErrNewerGeneration) {
		t.Errorf("the old ring on new data: %v", err)
	}
}

func TestHashesAreKeptApart(t *testing.T) {
	ring := seal.NewRing()
	all := map[[16]byte]bool{
		ring.Hash(1, 1, "a"): true, ring.Hash(2, 1, "a"): true, ring.Hash(1, 2, "a"): true, ring.Hash(1, 1, "b"): true,
		seal.NewRing().Hash(1, 1, "a"): true,
	}
	if len(all) != 5 {
		t.Errorf("5 hashes have %d values", len(all))
	}
}

func TestHandover(t *testing.T) {
	first, master := seal.NewRing(), seal.NewKey()
	node, _ := seal.Unwrap(first.Wrap(master), master)
	thief, _ := seal.Unwrap(first.Wrap(master), master)
	next := first.Rotated().Rotated()
	handover, err := next.HandTo(node.PublicKey())
	if err != nil {
		t.Fatal(err)
	}
	received, err := node.Receive(handover)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := received.Open(next.Seal(nil, row), row); err != nil || !bytes.Equal(received.PublicKey(), node.PublicKey()) {
		t.Errorf("the node cannot go on: %v", err)
	}
	if _, err := thief.Receive(handover); err == nil {
		t.Error("the old master key opens a handover")
	}
	forged, _ := seal.NewRing().Rotated().HandTo(node.PublicKey())
	if _, err := node.Receive(forged); err == nil {
		t.Error("the node took a stranger's ring")
	}
}

func FuzzOpen(f *testing.F) {
	ring := seal.NewRing()
	f.Add(seal.NewRing().Seal([]byte("text"), row))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if _, err := ring.Open(sealed, row); err == nil {
			t.Error("it opened what it never sealed")
		}
	})
}
