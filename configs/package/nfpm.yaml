# scripts/release runs this in a directory that holds the binary and the completions.
name: srdlq
arch: ${ARCH}
version: ${VERSION}
section: database
maintainer: The srdlq authors
description: A dead-letter queue for StarRocks Routine Load
license: Apache-2.0
recommends: [ca-certificates]
contents:
  - {src: srdlq, dst: /usr/bin/srdlq, file_info: {mode: 0755}}
  - {src: configs/package/srdlq.service, dst: /usr/lib/systemd/system/srdlq.service, file_info: {mode: 0644}}
  - {src: configs/srdlq.yaml, dst: /etc/srdlq/srdlq.yaml, type: config|noreplace, file_info: {mode: 0644}}
  - {src: configs/package/environment, dst: /etc/srdlq/environment, type: config|noreplace, file_info: {mode: 0600}}
  - {src: completion.bash, dst: /usr/share/bash-completion/completions/srdlq, file_info: {mode: 0644}}
  - {src: completion.fish, dst: /usr/share/fish/vendor_completions.d/srdlq.fish, file_info: {mode: 0644}}
  - {src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_srdlq, packager: deb, file_info: {mode: 0644}}
  - {src: completion.zsh, dst: /usr/share/zsh/site-functions/_srdlq, packager: rpm, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/srdlq/LICENSE}
  - {src: README.md, dst: /usr/share/doc/srdlq/README.md}
  - {src: docs, dst: /usr/share/doc/srdlq/docs, type: tree}
  - {src: configs, dst: /usr/share/doc/srdlq/configs, type: tree}
scripts:
  postinstall: configs/package/postinstall
  preremove: configs/package/preremove
