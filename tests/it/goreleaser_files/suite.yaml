# Several programs and modules, anchors, overrides, hooks, and each way to place a file.
version: 2
project_name: acme
env:
  - CGO_ENABLED=0
  - EDITION={{ envOrDefault "ACME_EDITION" "free" }}
before:
  hooks:
    - sh -c 'mkdir -p made && echo {{ .Version }} > made/stamp.txt'
builds:
  - &program
    id: cli
    main: ./main.go
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: -trimpath
    ldflags:
      - -s -w -X main.version={{ .Version }}
      - -X 'main.commit={{ slice .FullCommit 0 9 }} {{ toupper .Env.EDITION }}'
      - "{{ if .Prerelease }}-X main.builtBy={{ trimprefix .Tag \"v\" }}{{ end }}"
    overrides:
      - goos: linux
        goarch: arm64
        ldflags: -s -w -X main.version=arm
  - <<: *program
    id: helper
    binary: acme-helper
    dir: helper
    main: .
    overrides: []
    ignore:
      - {goos: windows, goarch: arm64}
    hooks:
      post:
        - cmd: sh -c 'printf {{ .Name }} >> "$0"' {{ .Path }}{{ if ne .Os "windows" }}.log{{ end }}
archives:
  - id: all
    allow_different_binary_count: true
    name_template: >-
      {{ .ProjectName }}-{{ .Tag }}-
      {{- title .Os }}-
      {{- if eq .Arch "amd64" }}x64
      {{- else }}{{ .Arch }}{{ end }}
    wrap_in_directory: acme{{ if eq .Os "windows" }}/bin{{ end }}
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - made/*
      - docs/**/*
      - missing*
      - src: scripts/{{ .Os }}/*
        dst: .
        strip_parent: true
      - src: docs/*.md
        dst: share/doc
      - src: ./docs/api
        dst: reference
      - src: README.md
        dst: share/READ.ME
        info: {mode: 0600}
  - id: helper
    ids: [helper]
    name_template: '{{ .Binary }}_{{ .Major }}.{{ .Minor }}_{{ replace .Os "darwin" "macos" }}_{{ .Arch }}'
    formats: [tar.gz, zip]
    wrap_in_directory: true
    files: [none*]
checksum:
  name_template: "{{ .ProjectName }}-{{ .RawVersion }}-SUMS"
