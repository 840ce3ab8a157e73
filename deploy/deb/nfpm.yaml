# Paths are from the repository's root. deploy/dist.mk sets the variables.
name: weir
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: net
priority: optional
maintainer: The Weir authors
homepage: https://github.com/weirhq/weir
license: Apache-2.0
description: |
  Self-hosted webhook relay
  Weir verifies and stores a provider's webhooks, answers at once, and delivers
  them to your handler in order and at a pace that it can survive.
depends: [adduser, ca-certificates]
scripts:
  postinstall: deploy/deb/postinst
  preremove: deploy/deb/prerm
  postremove: deploy/deb/postrm
contents:
  - src: dist/weir_${VERSION}_linux_${ARCH}
    dst: /usr/bin/weir
    expand: true
    file_info: {mode: 0755}
  - src: deploy/deb/weir.service
    dst: /lib/systemd/system/weir.service
    file_info: {mode: 0644}
  # Only root and the service may enter /etc/weir: postinst sees to that.
  - src: deploy/deb/weir.yaml
    dst: /etc/weir/weir.yaml
    type: config
    file_info: {mode: 0644}
  - src: deploy/deb/weir.env
    dst: /etc/weir/weir.env
    type: config
    file_info: {mode: 0600}
  - src: dist/LICENSES.txt
    dst: /usr/share/doc/weir/copyright
    file_info: {mode: 0644}
  - src: docs
    dst: /usr/share/doc/weir/docs
    type: tree
