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
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - run: cargo xtask ci github --check --config release.self.yaml
      - run: cargo xtask plan --any-host --config release.self.yaml

  build:
    name: build ${{ matrix.name }}
    needs: plan
    if: github.ref_type == 'tag'
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: darwin-amd64
            target: darwin/amd64
            runner: ubuntu-24.04
          - name: darwin-arm64
            target: darwin/arm64
            runner: ubuntu-24.04
          - name: linux-amd64
            target: linux/amd64
            runner: ubuntu-24.04
          - name: linux-arm64
            target: linux/arm64
            runner: ubuntu-24.04
          - name: windows-amd64
            target: windows/amd64
            runner: ubuntu-24.04
          - name: windows-arm64
            target: windows/arm64
            runner: ubuntu-24.04
    env:
      CROSSDOCK_CACHE_DIR: ${{ github.workspace }}/.crossdock/ci/cache
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - name: Cache the build
        uses: actions/cache@v5
        with:
          path: |
            .crossdock
            ~/.cargo/registry
            ~/.cargo/git
          key: crossdock-${{ matrix.name }}-at-${{ hashFiles('**/Cargo.lock', '**/go.sum', 'rust-toolchain*', 'release.self.yaml') }}
          restore-keys: crossdock-${{ matrix.name }}-at-
      - run: "cargo xtask release --target ${{ matrix.target }} --keep-going --out dist --config release.self.yaml"
      - uses: actions/upload-artifact@v6
        with:
          name: part-${{ matrix.name }}
          path: dist
          overwrite: true
          retention-days: 7

  merge:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'rust-toolchain*') }}
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: .crossdock/parts
      - run: cargo xtask merge .crossdock/parts/* --out dist --config release.self.yaml
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist
          overwrite: true
          retention-days: 7

  smoke:
    name: smoke ${{ matrix.name }}
    needs: merge
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: darwin-amd64
            target: darwin/amd64
            runner: macos-15-intel
            require: --require darwin/amd64
          - name: darwin-arm64
            target: darwin/arm64
            runner: macos-15
            require: --require darwin/arm64
          - name: linux-amd64
            target: linux/amd64
            runner: ubuntu-24.04
            require: --require linux/amd64
          - name: linux-arm64
            target: linux/arm64
            runner: ubuntu-24.04-arm
            require: --require linux/arm64
          - name: windows-amd64
            target: windows/amd64
            runner: windows-2025
            require: --require windows/amd64
          - name: windows-arm64
            target: windows/arm64
            runner: windows-11-arm
            require: --require windows/arm64
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache@v5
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
      - run: "cargo xtask smoke --from dist --target ${{ matrix.target }} ${{ matrix.require }} --junit smoke.xml --config release.self.yaml"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: smoke-${{ matrix.name }}
          path: smoke.xml
          overwrite: true

  publish:
    needs: smoke
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
      - name: Cache crossdock
        uses: actions/cache@v5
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
      - run: cargo xtask publish --out dist --config release.self.yaml
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
