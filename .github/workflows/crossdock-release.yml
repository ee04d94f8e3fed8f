# Written by `crossdock ci` from release.self.yaml. Change that file, then run it again.
name: crossdock release

on:
  pull_request:
  push:
    tags: ["v[0-9]*", "[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - name: Check the workflows
        run: cargo xtask ci github --check --config release.self.yaml
      - name: Plan
        run: cargo xtask plan --any-host --hooks --config release.self.yaml

  build:
    name: build ${{ matrix.name }}
    if: github.ref_type == 'tag'
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: linux-amd64
            runner: ubuntu-24.04
            flags: "--target darwin/amd64,darwin/arm64,linux/amd64-musl,linux/arm64-musl,windows/amd64,windows/arm64"
    env:
      CROSSDOCK_CACHE_DIR: ${{ github.workspace }}/.crossdock/ci/cache
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - name: Check the workflows
        run: cargo xtask ci github --check --config release.self.yaml
      - name: Cache the build
        uses: actions/cache/restore@v5
        with:
          path: |
            .crossdock
            ~/.cargo/registry
            ~/.cargo/git
          key: crossdock-${{ matrix.name }}-at-${{ github.run_id }}
          restore-keys: crossdock-${{ matrix.name }}-at-
      - name: Release
        run: cargo xtask release --keep-going --out dist --config release.self.yaml
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist
          overwrite: true
          retention-days: 7

  smoke:
    name: smoke ${{ matrix.name }}
    needs: build
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: darwin-amd64
            runner: macos-15-intel
            flags: --target darwin/amd64 --require darwin/amd64
          - name: darwin-arm64
            runner: macos-15
            flags: --target darwin/arm64 --require darwin/arm64
          - name: linux-amd64
            runner: ubuntu-24.04
            flags: --target linux/amd64-musl --require linux/amd64-musl
          - name: linux-arm64
            runner: ubuntu-24.04-arm
            flags: --target linux/arm64-musl --require linux/arm64-musl
          - name: windows-amd64
            runner: windows-2025
            flags: --target windows/amd64 --require windows/amd64
          - name: windows-arm64
            runner: windows-11-arm
            flags: --target windows/arm64 --require windows/arm64
    steps:
      - name: Keep the commit's line ends
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false && git config --global core.eol lf
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - name: Test the build
        run: "cargo xtask smoke --from dist ${{ matrix.flags }} --junit crossdock-reports/smoke-${{ matrix.name }}.xml --report crossdock-reports/smoke-${{ matrix.name }}.json --config release.self.yaml"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report-smoke-${{ matrix.name }}
          path: crossdock-reports
          overwrite: true
          retention-days: 7

  publish:
    needs: [build, smoke]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - name: Publish
        run: cargo xtask publish --out dist --config release.self.yaml
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
