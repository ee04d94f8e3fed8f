# As little as can be: names, files and linker flags are GoReleaser's defaults.
version: 2
builds:
  - env: [CGO_ENABLED=0]
    flags: [-trimpath]
    goarch: [amd64, arm64]
