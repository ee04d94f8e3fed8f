project: acme
description: Tools for everything
targets: [darwin/amd64, darwin/arm64, linux/amd64, linux/arm64]

binaries:
  - go: .
    name: acme

archives:
  - name: acme
    name_template: "acme_{{ version }}_{{ os }}_{{ arch }}"

checksums:
  - name_template: "acme_{{ version }}_checksums.txt"

images:
  - name: acme
    binaries: [acme]
    base: "alpine:3.21"
    files:
      - src: acme.toml
        dst: /etc/
    cmd: [serve]
    env:
      A: "1"
      B: "2"
    labels:
      team: acme
  - name: acme-ko
    binaries: [acme]
    base: scratch
    targets: [linux/arm64]

sbom: true

sign:
  - with: cosign
    key: cosign.key

notes:
  exclude: ["docs:*", "doc:*", "ci:*", "test:*", "*typo*"]
  footer: "Built from {{ commit }}."

publish:
  - gitea: acme/tools
    endpoint: "https://git.example.com"
  - s3: downloads/acme
    region: eu-west-1
    headers:
      x-amz-acl: public-read
  - http: "https://mirror.example.com/acme"
    name: mirror
    headers:
      x-api-key: "{{ env.MIRROR_KEY }}"
  - registry: docker.io/acme
    only: [acme-ko]
  - registry: ghcr.io/acme
    only: [acme]

homebrew:
  - repository: "https://x-access-token:{{ env.TAP_TOKEN }}@github.com/acme/homebrew-tap.git"
    folder: Formula

scoop:
  - repository: "https://github.com/acme/bucket.git"
    branch: main
    folder: .

# 8 dockers.image_templates: each processor's tag is now VERSION-ARCH
# 8 dockers: /usr/bin/acme is now /usr/local/bin/acme
# 8 dockers: `EXPOSE 80` is left out
# 10 dockers.image_templates: each processor's tag is now VERSION-ARCH
# 10 dockers: /usr/bin/acme is now /usr/local/bin/acme
# 10 dockers: `EXPOSE 80` is left out
# 19 kos: the program is now in /usr/local/bin, not /ko-app
# 23 kos.tags: the tag `edge` is left out: tags are like 1.4.0, 1.4, 1 and latest
# 25 signs: crossdock runs cosign with its own arguments; signatures end in .sigstore.json, and are on the checksums and the manifest
# 29 sboms: now one CycloneDX file per archive, which crossdock writes and names itself
# 32 changelog.filters.exclude: left out: it has no simple glob; write one under `notes.exclude`
# 39 blobs.directory: all versions now lie side by side in `acme/`
# 43 blobs: left out: crossdock reaches only buckets that speak S3
# 47 uploads.target: all versions now lie side by side in `https://mirror.example.com/acme/`
# 54 scoops.repository: pushed with git's own login, not GITHUB_TOKEN; CI needs one in the URL
