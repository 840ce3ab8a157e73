# `make dist` builds a release in dist/. `make dist VERSION=1.2.0 PLATFORMS=linux-amd64` names it and narrows it.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

# Commits after a tag count as build metadata, which dpkg sorts after the tag itself.
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null | sed -E 's/^v//; s/-([0-9]+)-(g[0-9a-f]+)$$/+\1.\2/'),\
	0.0.0+$(shell git rev-list --count HEAD).g$(shell git rev-parse --short HEAD))
dist_version = $(patsubst v%,%,$(strip $(VERSION)))

dist_binaries = $(addprefix dist-binary-,$(PLATFORMS))
dist_debs = $(patsubst linux-%,dist-deb-%,$(filter linux-%,$(PLATFORMS)))

.PHONY: dist dist-start $(dist_binaries) $(dist_debs)

dist: $(dist_binaries) $(dist_debs)
	cd dist && shasum -a 256 weir_* LICENSES.txt > SHA256SUMS

# A static binary holds its libraries, whose licences must travel with it.
dist-start:
	rm -rf dist
	mkdir dist
	go mod download
	sh deploy/licenses.sh $(PLATFORMS) > dist/LICENSES.txt

$(dist_binaries): dist-binary-%: dist-start
	CGO_ENABLED=0 GOOS=$(firstword $(subst -, ,$*)) GOARCH=$(lastword $(subst -, ,$*)) go build -trimpath \
		-ldflags '-s -w -X github.com/weirhq/weir/internal/cli.release=v$(dist_version)' \
		-o dist/weir_$(dist_version)_$(subst -,_,$*)$(if $(filter windows-%,$*),.exe) ./cmd/weir

$(dist_debs): dist-deb-%: dist-binary-linux-%
	VERSION=$(dist_version) ARCH=$* SOURCE_DATE_EPOCH=$$(git log -1 --format=%ct) \
		$(NFPM) package --config deploy/deb/nfpm.yaml --packager deb --target dist/weir_$(dist_version)_$*.deb
