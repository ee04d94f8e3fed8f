name: test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/crossdock
            ~/.cache/go-build
            .crossdock
            target
          key: test-${{ hashFiles('Cargo.lock') }}
          restore-keys: test-
      - run: bash .ci/run
