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

smoke:
  scripts:
    - name: plugins
      run:
        - {command: [acme, run, calc, "20 + 2 * 11"], expect: "42"}
        - {command: acme call random name pet, status: 1, expect: is not installed}
        - acme install random --from {{ base_url }}
        - {command: acme call random name pet, expect: pet-}
