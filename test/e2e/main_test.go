// Package e2e tests the real binary, on both stores, as its users run it.
package e2e

import (
	"testing"

	"github.com/weirhq/weir/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
