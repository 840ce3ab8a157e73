// Package ui is the dashboard's design system: the components that pages are
// made of. It knows nothing of Weir's operations.
package ui

// A Tone is the colour of a meaning. It is a class in the style sheet.
type Tone string

// Guard is the tone of whatever the stale guard did.
const (
	Plain Tone = "plain"
	Info  Tone = "info"
	Good  Tone = "good"
	Warn  Tone = "warn"
	Bad   Tone = "bad"
	Guard Tone = "guard"
)

// A Link is a place to go.
type Link struct {
	Label, URL string
	// Current says that the person is there.
	Current bool
}

// An Action is a button that posts to a URL.
type Action struct {
	Label, URL string
	Icon       Glyph
	// Class holds the button's variants: primary, danger, quiet, small.
	Class string
	// Confirm, if set, is asked first, with its Consequence.
	Confirm, Consequence string
}

// A Glyph is the path of an icon on a 24 by 24 grid.
type Glyph string

const ring = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0"

// The icons.
const (
	IconAlert    Glyph = "M12 4l9.5 16h-19zM12 10v4M12 17v.1"
	IconArrive   Glyph = "M12 4v15M6 13l6 6 6-6"
	IconBell     Glyph = "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 21h4"
	IconBlocked  Glyph = ring + "M5.7 5.7l12.6 12.6"
	IconChart    Glyph = "M5 20v-8M12 20V4M19 20V9"
	IconCheck    Glyph = "M5 12.5l5 5 9-11"
	IconClock    Glyph = ring + "M12 7v5l3 2"
	IconCopy     Glyph = "M9 9h11v11H9zM5 15H4V4h11v1"
	IconCross    Glyph = "M6 6l12 12M18 6L6 18"
	IconDone     Glyph = ring + "M8 12.5l3 3 5-6"
	IconDownload Glyph = "M12 4v11M7 10l5 5 5-5M4 20h16"
	IconInfo     Glyph = ring + "M12 11v5M12 8v.1"
	IconKey      Glyph = "M4 16a4 4 0 1 0 8 0a4 4 0 1 0-8 0M11 13l9-9M17 7l3 3"
	IconList     Glyph = "M9 6h12M9 12h12M9 18h12M4 6h.1M4 12h.1M4 18h.1"
	IconLock     Glyph = "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4"
	IconNext     Glyph = "M9 5l7 7-7 7"
	IconOut      Glyph = "M10 4H4v16h6M10 12h11M17 8l4 4-4 4"
	IconPause    Glyph = "M8 5v14M16 5v14"
	IconPerson   Glyph = "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4 21a8 6 0 0 1 16 0"
	IconPick     Glyph = "M8 9l4-4 4 4M8 15l4 4 4-4"
	IconPlay     Glyph = "M7 4l13 8-13 8z"
	IconPlus     Glyph = "M12 5v14M5 12h14"
	IconReplay   Glyph = "M4.3 14a8 8 0 1 0 .8-6M4 3.5V9h5.5"
	IconSearch   Glyph = "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5"
	IconSend     Glyph = "M21 3L3 10l7 4 4 7zM10 14L21 3"
	IconSettings Glyph = "M3 7h10M19 7h2M3 17h2M11 17h10M13 7a3 3 0 1 0 6 0a3 3 0 1 0-6 0M5 17a3 3 0 1 0 6 0a3 3 0 1 0-6 0"
	IconShield   Glyph = "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6z"
	IconSource   Glyph = "M3 12h6c4 0 3-6 7-6h5M9 12c4 0 3 6 7 6h5M18 3l3 3-3 3M18 15l3 3-3 3"
)

// Glyph is the icon that goes with the tone.
func (t Tone) Glyph() Glyph {
	switch t {
	case Good:
		return IconDone
	case Warn, Bad:
		return IconAlert
	case Guard:
		return IconShield
	}
	return IconInfo
}
