package docs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirhq/weir/test/rig"
)

// A command is what its --help admits to.
type command struct {
	flags    map[string]bool
	children map[string]*command
}

var (
	helpCommands = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	helpFlags    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)

	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'`)
	// invocation finds weir where a shell would run it, and takes its arguments.
	invocation = regexp.MustCompile(`(?m)(?:^ *|[|;&(] *| -- )(?:sudo |\w+=\S* )*(?:go run \./cmd/)?weir +([^|;&)#\n]+)`)
	flagWord   = regexp.MustCompile(`^\[?(--?[a-zA-Z][\w-]*)`)
	childWord  = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

func readCommand(t *testing.T, dir string, path ...string) *command {
	_, help, _ := strings.Cut(rig.Run(t, dir, nil, append(slices.Clip(path), "--help")...).Stdout, "Usage:")
	c := &command{flags: map[string]bool{}, children: map[string]*command{}}
	for _, match := range helpFlags.FindAllStringSubmatch(help, -1) {
		c.flags[match[1]], c.flags[match[2]] = true, true
	}
	if strings.Contains(help, "[command]") {
		for _, match := range helpCommands.FindAllStringSubmatch(help, -1) {
			c.children[match[1]] = readCommand(t, dir, append(slices.Clip(path), match[1])...)
		}
	}
	return c
}

// check takes the words after "weir".
func (c *command) check(arguments string) error {
	for word := range strings.FieldsSeq(arguments) {
		if flag := flagWord.FindStringSubmatch(word); flag != nil && !c.flags[flag[1]] {
			return fmt.Errorf("weir %s: there is no flag %s", arguments, flag[1])
		}
		if len(c.children) > 0 && childWord.MatchString(word) {
			if c = c.children[word]; c == nil {
				return fmt.Errorf("weir %s: there is no command %s", arguments, word)
			}
		}
	}
	return nil
}

func (c *command) hasAnywhere(flag string) bool {
	return c.flags[flag] || slices.ContainsFunc(slices.Collect(maps.Values(c.children)), func(child *command) bool { return child.hasAnywhere(flag) })
}

// scripts returns all that a reader might type: shell blocks, what follows a prompt, and code in the prose.
func (p page) scripts() []string {
	scripts := p.fenced("sh")
	for _, session := range p.fenced("console") {
		for line := range strings.Lines(strings.ReplaceAll(session, "\\\n", " ")) {
			if typed, ok := strings.CutPrefix(line, "$ "); ok {
				scripts = append(scripts, typed)
			}
		}
	}
	for _, match := range codeSpan.FindAllStringSubmatch(p.prose, -1) {
		scripts = append(scripts, strings.ReplaceAll(match[1], "\n", " "))
	}
	return scripts
}

func (c *command) faults(p page) (faults []error) {
	for _, script := range p.scripts() {
		script = quoted.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), "TEXT")
		for _, match := range invocation.FindAllStringSubmatch(script, -1) {
			if err := c.check(match[1]); err != nil {
				faults = append(faults, err)
			}
		}
		if flag := flagWord.FindStringSubmatch(script); flag != nil && strings.HasPrefix(flag[1], "--") && !c.hasAnywhere(flag[1]) {
			faults = append(faults, fmt.Errorf("no command has the flag %s", flag[1]))
		}
	}
	return faults
}

func TestCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	weir := readCommand(t, t.TempDir())
	mistakes := page{prose: "`weir nope`, `weir events\nnope` and `--nope`", blocks: []block{
		{"sh", "A=1 weir serve \\\n --json\ncat x | weir events list -Z\n"}, {"console", "$ weir status --nope\nweir output\n"},
	}}
	if faults := weir.faults(mistakes); len(faults) != 6 {
		t.Errorf("of six mistakes, the check found %q", faults)
	}
	eachPage(t, func(t *testing.T, p page) {
		for _, fault := range weir.faults(p) {
			t.Error(fault)
		}
	})
}

func TestEveryServeFlagIsInTheManual(t *testing.T) {
	operating := readPage(t, "docs/operating.md").prose
	for flag := range readCommand(t, t.TempDir(), "serve").flags {
		name, long := strings.CutPrefix(flag, "--")
		variable := "WEIR_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if long && name != "help" && !regexp.MustCompile("`"+flag+"`.*`"+variable+"`").MatchString(operating) {
			t.Errorf("docs/operating.md has no row for %s and %s", flag, variable)
		}
	}
}
