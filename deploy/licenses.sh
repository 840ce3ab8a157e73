#!/bin/sh
# Prints the licence of Weir and of all that its binaries hold, for platforms such as linux-amd64.
set -eu

show() {
	printf '\n======== %s\n\n' "$1"
	cat "$2"
}

show Weir LICENSE
show Go "$(go env GOROOT)/LICENSE"
for file in internal/web/static/lib/*/LICENSE; do
	show "$(basename "$(dirname "$file")")" "$file"
done
modules=$(for platform; do
	CGO_ENABLED=0 GOOS=${platform%-*} GOARCH=${platform#*-} \
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/weir || exit
done)
echo "$modules" | sort -u | while read -r module dir; do
	find "$dir" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort | while read -r file; do
		show "$module" "$file"
	done
done
