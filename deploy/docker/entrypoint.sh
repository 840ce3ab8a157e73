#!/bin/sh
# A key that Weir made by itself would vanish with the container, and leave the data unreadable.
set -eu

need() {
	echo "weir: this image needs $1. Make one with \`openssl rand -hex 32\`, and keep it outside the container." >&2
	exit 2
}

if [ "${1:-}" = serve ]; then
	case " $* " in
	*" --help "* | *" -h "*) exec weir "$@" ;;
	*" --key-file"[\ =]*) ;;
	*) [ -n "${WEIR_KEY:-}${WEIR_KEY_FILE:-}" ] || need "a master key in WEIR_KEY or WEIR_KEY_FILE" ;;
	esac
	[ -n "${WEIR_TOKEN:-}" ] || need "the operator's token in WEIR_TOKEN"
fi
exec weir "$@"
