package api_test

import (
	"testing"

	"github.com/weirhq/weir/internal/api"
	"github.com/weirhq/weir/internal/control"
)

func TestRoutesRegister(t *testing.T) {
	if api.New(control.New(control.Options{})) == nil {
		t.Fatal("no handler")
	}
}
