# A universal binary, bare binaries, a folder in the binary's name, and a checksum beside each file.
version: 2
builds:
  - binary: bin/acme
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    targets: [darwin_amd64, darwin_arm64, linux_amd64_v1, windows_amd64]
universal_binaries:
  - replace: true
archives:
  - id: bare
    formats: binary
  - id: packed
    strip_binary_directory: true
    name_template: '{{ $os := .Os }}{{ printf "%s-%s" .ProjectName .Version }}-{{ $os | toupper }}.{{ .Arch }}'
    format_overrides:
      - goos: windows
        formats: none
checksum:
  split: true
