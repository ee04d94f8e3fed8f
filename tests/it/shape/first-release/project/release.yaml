project: acme
description: A suite of one
license: MIT
targets:
  - linux/amd64
env: {LC_ALL: C}
binaries:
  - name: acme
    command: [cc, "-m{{ 64 if arch == 'amd64' else 32 }}", '-DVERSION="{{ version }}"', -Os, -s, -static, -nostdlib, "-Wl,-z,noseparate-code", main.c, -o, "{{ output }}"]
    inputs: [main.c]
hooks:
  before: ["true"]
archives:
  - {wrap: true, files: [main.c]}
checksums: [sha512, {per_file: true}]
images: [{}]
installers: {ps1: install.ps1}
sbom: true
provenance: true
publish:
  - dir: ../site
