name: slow tests

on:
  schedule:
    - cron: "47 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        rust: [stable, beta]
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    env:
      RUST: ${{ matrix.rust }}
      # Each night tries other sequences. To repeat a failure, set these to its run's id.
      TRUTH_SEED: ${{ github.run_id }}
      SAFE_SEED: ${{ github.run_id }}
      FUZZ_SEED: ${{ github.run_id }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: |
          rustup toolchain install "$RUST" --profile minimal --component clippy,rustfmt --no-self-update
          rustup default "$RUST"
      - run: cargo xtask test --slow
