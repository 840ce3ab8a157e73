package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirhq/weir/internal/config"
	"github.com/weirhq/weir/internal/store/storetest"
)

var (
	variable   = regexp.MustCompile(`\$\{(\w+)\}`)
	secretFile = regexp.MustCompile(`secret_file: ([\w./-]+)`)
	// otherFile is the first line of a block that is not Weir's config, such as "# prometheus.yml".
	otherFile = regexp.MustCompile(`^# [\w.-]+\.ya?ml\n`)
	// commentedOut is a line of YAML that waits to be used.
	commentedOut = regexp.MustCompile(`(?m)^# ( *[a-z_]+:)`)
)

const anySecret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"

func valueOf(variable string) string {
	switch {
	case variable == "SMTP_URL":
		return "smtp://user:password@example.com:587"
	case strings.Contains(variable, "TELEGRAM"):
		return "123456:abcdef"
	case strings.HasSuffix(variable, "_URL"):
		return "https://example.com/hook"
	}
	return anySecret
}

// load supplies the variables and secret files that a config names.
func load(t *testing.T, text string) {
	dir := t.TempDir()
	for _, match := range variable.FindAllStringSubmatch(text, -1) {
		t.Setenv(match[1], valueOf(match[1]))
	}
	for _, match := range secretFile.FindAllStringSubmatch(text, -1) {
		path := filepath.Join(dir, match[1])
		storetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		storetest.Must(t, os.WriteFile(path, []byte(anySecret), 0o600))
	}
	if _, err := config.Parse(filepath.Join(dir, "weir.yaml"), []byte(text)); err != nil {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestConfigsLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		for _, text := range p.fenced("yaml") {
			if !otherFile.MatchString(text) || strings.HasPrefix(text, "# weir.") {
				load(t, text)
			}
		}
	})
}

func TestPackagedConfigsLoad(t *testing.T) {
	for _, name := range []string{"deploy/deb/weir.yaml", "deploy/docker/config/weir.yaml"} {
		t.Run(name, func(t *testing.T) {
			text := readFile(t, name)
			load(t, text)
			load(t, commentedOut.ReplaceAllString(text, "$1"))
		})
	}
}
