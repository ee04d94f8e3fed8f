# Releases crossdock itself: cargo xtask release --config release.self.yaml
project: crossdock
description: Builds, checks and publishes a suite of programs for every platform
license: MIT
targets: [darwin/amd64, darwin/arm64, linux/amd64-musl, linux/arm64-musl, windows/amd64, windows/arm64]

# What `crossdock pin` writes into users' repositories: the one that publishes this build.
env:
  CROSSDOCK_RELEASES: >-
    {% if env.CROSSDOCK_RELEASES is defined %}{{ env.CROSSDOCK_RELEASES | public }}
    {%- elif env.GITHUB_REPOSITORY is defined %}{{ env.GITHUB_SERVER_URL | public }}/{{ env.GITHUB_REPOSITORY | public }}/releases/download/v{version}
    {%- endif %}

binaries:
  - cargo: crossdock

# The xtask and the workflows unpack it with tar, which Windows has too.
archives:
  - files: [README.md, LICENSE]
    format: tar.gz

publish:
  - github: "{{ env.GITHUB_REPOSITORY }}"
