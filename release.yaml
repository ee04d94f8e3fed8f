# Releases the sample suite. release.self.yaml releases crossdock itself.
project: acme
description: A small CLI with language hosts and providers
license: MIT
tag_prefix: acme/
targets: [darwin/amd64, darwin/arm64, linux/amd64, linux/arm64, windows/amd64, windows/arm64]

binaries:
  - cargo: [acme, acme-language-*, acme-resource-*]
    dir: examples/suite

archives:
  - name: acme
    binaries: [acme, acme-language-*]
    files: [LICENSE, {src: examples/suite/README.md, dst: README.md}]
  - each: acme-resource-*
    format: tar.gz

images:
  - name: acme
    binaries: [acme, acme-language-*]
    base: scratch
    user: "65532:65532"
