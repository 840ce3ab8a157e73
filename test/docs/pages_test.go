// Package docs holds the manual to the product: its links, commands, configs and quick start.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/store/storetest"
	"github.com/weirhq/weir/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const root = "../.."

// A page is a Markdown file, with its fenced blocks taken out of its prose.
type page struct {
	// name is its path from the root.
	name, prose string
	blocks      []block
}

type block struct{ language, text string }

var (
	fence    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	storetest.Must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	text := readFile(t, name)
	p := page{name: name, prose: fence.ReplaceAllString(text, "")}
	for _, match := range fence.FindAllStringSubmatch(text, -1) {
		p.blocks = append(p.blocks, block{match[1], match[2]})
	}
	return p
}

// fenced returns the text of the blocks in one language.
func (p page) fenced(language string) (texts []string) {
	for _, b := range p.blocks {
		if b.language == language {
			texts = append(texts, b.text)
		}
	}
	return texts
}

func glob(t *testing.T, patterns ...string) (names []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := fs.Glob(os.DirFS(root), pattern)
		if len(found) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		names = append(names, found...)
	}
	return names
}

func eachPage(t *testing.T, test func(*testing.T, page)) {
	for _, name := range glob(t, "*.md", "docs/*.md", "examples/*.md") {
		t.Run(name, func(t *testing.T) { test(t, readPage(t, name)) })
	}
}
