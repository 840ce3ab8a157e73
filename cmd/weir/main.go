// Weir is a self-hosted webhook relay.
package main

import (
	"os"

	"github.com/weirhq/weir/internal/cli"
)

func main() { os.Exit(cli.Main()) }
