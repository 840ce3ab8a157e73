// Runner is `make test`: it runs go test in each module, prints only what
// failed, and names what was skipped, which go test does only among all its other output.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// sharedAbsent marks the one skip that is always allowed: samples that are not the project's to publish.
const sharedAbsent = "../shared"

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

type testName struct{ pkg, test string }

type summary struct {
	passed, failed, skipped int
	output                  map[testName][]string
	// skips counts tests by their package and reason.
	skips map[string]int
}

func main() {
	noSkips := flag.Bool("no-skips", false, "fail if a suite cannot run")
	flags := flag.String("flags", "", "flags for go test")
	flag.Parse()
	s := &summary{output: map[testName][]string{}, skips: map[string]int{}}
	var errs []error
	for _, module := range flag.Args() {
		if err := s.run(module, strings.Fields(*flags)); err != nil {
			errs = append(errs, fmt.Errorf("go test in %s: %w", module, err))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(s.skips)) {
		fmt.Printf("skipped %d in %s\n", s.skips[reason], reason)
		if *noSkips && !strings.Contains(reason, sharedAbsent) {
			errs = append(errs, errors.New("skips are forbidden: "+reason))
		}
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", s.passed, s.failed, s.skipped)
	if err := errors.Join(errs...); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (s *summary) run(module string, flags []string) error {
	command := exec.CommandContext(context.Background(), "go", slices.Concat([]string{"test", "-json"}, flags, []string{"./..."})...)
	command.Dir, command.Stderr = module, os.Stderr
	events, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return command.Wait()
		} else if err != nil {
			return errors.Join(err, command.Process.Kill())
		}
		s.add(e)
	}
}

func (s *summary) add(e event) {
	name := testName{e.Package, e.Test}
	switch {
	case e.Action == "build-output":
		fmt.Print(e.Output)
		return
	case e.Action == "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			s.output[name] = append(s.output[name], e.Output)
		}
		return
	case e.Action == "fail" && e.Test == "":
		// This includes the tests that a panic or a timeout left unfinished.
		for unfinished, lines := range s.output {
			if unfinished.pkg == e.Package {
				fmt.Print(strings.Join(lines, ""))
			}
		}
	case e.Action == "fail":
		s.failed++
		fmt.Print(strings.Join(s.output[name], ""))
	case e.Action == "pass" && e.Test == "":
		fmt.Printf("ok  \t%s\t%.1fs\n", e.Package, e.Elapsed)
	case e.Action == "pass":
		s.passed++
	case e.Action == "skip" && e.Test != "":
		s.skipped++
		lines := s.output[name]
		_, reason, _ := strings.Cut(lines[max(0, len(lines)-2)], ": ")
		s.skips[e.Package+": "+strings.TrimSpace(reason)]++
	default:
		return
	}
	delete(s.output, name)
}
