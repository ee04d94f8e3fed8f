# Releases crossdock itself: cargo xtask release --config release.self.yaml
project: crossdock
description: Builds, checks and publishes a suite of programs for every platform
license: MIT
targets: [darwin/amd64, darwin/arm64, linux/amd64, linux/arm64, windows/amd64, windows/arm64]

binaries:
  - cargo: crossdock

archives:
  - files: [README.md, LICENSE]

publish:
  - github: "{{ env.GITHUB_REPOSITORY }}"
