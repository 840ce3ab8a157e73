package config

import (
	"bytes"
	"cmp"
	_ "embed"
	"strings"
	"text/template"

	"github.com/weirhq/weir/internal/provider"
	"github.com/weirhq/weir/internal/relay"
)

//go:embed starter.yaml.tmpl
var starterTemplate string

// A Starter is a first config file. With neither Provider nor URL its source
// is commented out, so that the file is valid before any variable is set.
type Starter struct{ Workspace, Provider, URL string }

// Render returns the file and, if its source is live, the variable that it takes the secret from.
func (s Starter) Render() (content []byte, secretVariable string, err error) {
	live := s.Provider != "" || s.URL != ""
	s.Workspace = cmp.Or(s.Workspace, relay.DefaultWorkspace)
	s.Provider = cmp.Or(s.Provider, "paddle")
	var found faults
	found.name("workspace", s.Workspace)
	if found.provider(&s.Provider); s.Provider == provider.CustomName {
		found.add("provider", "a custom provider is written by hand; see docs/configuration.md")
	}
	s.URL = cmp.Or(s.URL, "http://localhost:3000/webhooks/"+s.Provider)
	found.httpURL("url", &s.URL)
	if len(found) > 0 {
		return nil, "", found[0]
	}

	variable := strings.ToUpper(foldKey(s.Provider)) + "_SECRET"
	values := struct {
		Starter
		Secret, Off string
	}{s, "${" + variable + "}", "# "}
	if live {
		values.Off, secretVariable = "", variable
	}
	var out bytes.Buffer
	err = template.Must(template.New("").Parse(starterTemplate)).Execute(&out, values)
	return out.Bytes(), secretVariable, err
}
