project: acme
targets: [linux/amd64]
binaries:
  - name: acme
    command: [cc, '-DVERSION="{{ version }}"', -Os, -s, -static, -nostdlib, "-Wl,-z,noseparate-code", main.c, -o, "{{ output }}"]
    inputs: [main.c]
installers: {sh: installer, ps1: installer}
packages:
  - {formats: [deb, rpm], maintainer: Acme <release@acme.dev>, key: ../acme.key}
publish:
  - {dir: ../site, apt: true, dnf: true, url: http://127.0.0.1:8080}
