{# One template for two workflows: `nightly` tells which. Only `~` makes an empty line. #}
{% set crossdock = tools.command %}
{% set runner_os = {"linux": "Linux", "darwin": "macOS", "windows": "Windows"} %}
{% set lock_files = gh("hashFiles('**/Cargo.lock', '**/go.sum', 'rust-toolchain*', '" ~ file ~ "')") %}
{% macro run(command) %}
      - run: {{ (crossdock ~ " " ~ command ~ config) | yaml }}
{% endmacro %}
{% macro scripts(name, by_system, systems) %}
  {% set used = systems | select("in", by_system) | list %}
  {% set alike = used == systems and by_system | items | selectattr("0", "in", used) | map("last") | unique | list | length == 1 %}
  {% for os in (used[:1] if alike else used) %}
      - name: {{ name }}
    {% if not alike %}
        if: runner.os == '{{ runner_os[os] }}'
    {% endif %}
        run: {{ by_system[os] | yaml }}
  {% endfor %}
{% endmacro %}
{% macro start(jobs, compilers) %}
  {% set systems = (jobs | map(attribute="machine.os") | select("in", runner_os) | unique | list) or ["linux"] %}
    steps:
  {% if compilers and "windows" in systems %}
      - name: Keep the commit's line ends
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false && git config --global core.eol lf
  {% endif %}
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
  {% if compilers and tools.go %}
      - uses: actions/setup-go@v6
        with:
    {% if tools.go_mod %}
          go-version-file: {{ tools.go_mod | yaml }}
    {% else %}
          go-version: stable
    {% endif %}
          cache: false
  {% endif %}
  {% if tools.xtask %}
      - name: Cache crossdock
        uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-{{ gh("runner.os") }}-{{ gh("runner.arch") }}-{{ gh("hashFiles('Cargo.lock', 'rust-toolchain*')") }}
  {% endif %}
{{ scripts("Set up", tools.setup, systems) }}
{{ scripts("Install crossdock", tools.install, systems) }}
{% endmacro %}
{% macro variables(names, given) %}
  {% if names %}
        env:
    {% for name in names | unique %}
          {{ name }}: {{ gh("secrets." ~ name) if given else '""' }}
    {% endfor %}
  {% endif %}
{% endmacro %}
{% macro matrix(jobs, smoking) %}
    runs-on: {{ gh("matrix.runner") }}
    strategy:
      fail-fast: false
      matrix:
        include:
  {% for job in jobs %}
          - name: {{ job.name }}
            target: {{ job.target }}
            runner: {{ job.machine.label | yaml }}
    {% if smoking %}
            require: {{ ("--require " ~ job.target if job.runs else "") | yaml }}
    {% endif %}
    {% if job.packages %}
            packages: {{ job.packages }}
    {% endif %}
  {% endfor %}
{% endmacro %}
{% macro download(name) %}
      - uses: actions/download-artifact@v7
        with:
          name: {{ name }}
          path: {{ name }}
{% endmacro %}
{% macro smoke(kind, source) %}
  {% if smokes | selectattr("packages") | list %}
      - name: Install the emulator
        if: matrix.packages
        run: sudo apt-get update && sudo apt-get install -y {{ gh("matrix.packages") }}
  {% endif %}
{{ run("smoke --from " ~ source ~ " --target " ~ gh("matrix.target") ~ " " ~ gh("matrix.require") ~ " --junit " ~ kind ~ ".xml") }}
{{ variables(publishing.read_secrets if kind == "stable" else [], true) }}
      - uses: actions/upload-artifact@v6
        if: {{ gh("!cancelled()") }}
        with:
          name: {{ kind }}-{{ gh("matrix.name") }}
  {% if kind == "smoke" and publishing.gate %}
          path: |
            smoke.xml
            dist.smoke
  {% else %}
          path: {{ kind }}.xml
  {% endif %}
          overwrite: true
{% endmacro %}
{{ mark }} from {{ file }}. Change that file, then run it again.
name: {{ (project ~ (" nightly" if nightly else " release")) | yaml }}
~
on:
{% if nightly %}
  schedule:
    - cron: {{ cron | yaml }}
  workflow_dispatch:
{% else %}
  pull_request:
  push:
    tags: ["{{ tag_prefix }}v[0-9]*", "{{ tag_prefix }}[0-9]*"]
{% endif %}
~
permissions:
  contents: read
~
defaults:
  run:
    shell: bash
~
jobs:
  plan:
    runs-on: {{ usual.label }}
{{ start([], true) }}
{{ run("ci github --check") }}
{{ run("plan --any-host" ~ (" --snapshot" if nightly else "")) }}
{{ variables(secrets, false) }}
~
  build:
    name: build {{ gh("matrix.name") }}
    needs: plan
{% if not nightly %}
    if: github.ref_type == 'tag'
{% endif %}
{{ matrix(builds, false) }}
    env:
      CROSSDOCK_CACHE_DIR: {{ gh("github.workspace") }}/.crossdock/ci/cache
{% if tools.go %}
      GOCACHE: {{ gh("github.workspace") }}/.crossdock/ci/go-build
      GOMODCACHE: {{ gh("github.workspace") }}/.crossdock/ci/go-mod
{% endif %}
{{ start(builds, true) }}
{% if builds | selectattr("packages") | list %}
      - name: Install the tools for symbols
        if: matrix.packages
        run: sudo apt-get update && sudo apt-get install -y {{ gh("matrix.packages") }}
{% endif %}
      - name: Cache the build
        uses: actions/cache@v5
        with:
          path: |
            .crossdock
{% if tools.rust %}
            ~/.cargo/registry
            ~/.cargo/git
{% endif %}
          key: {{ project }}-{{ gh("matrix.name") }}-at-{{ lock_files }}
          restore-keys: {{ project }}-{{ gh("matrix.name") }}-at-
{{ run("release --target " ~ gh("matrix.target") ~ (" --snapshot" if nightly else "") ~ " --keep-going --out dist") }}
{{ variables(secrets, true) }}
      - uses: actions/upload-artifact@v6
        with:
          name: part-{{ gh("matrix.name") }}
          path: dist
          overwrite: true
          retention-days: 7
~
  merge:
    needs: build
    runs-on: {{ usual.label }}
{{ start([], true) }}
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: .crossdock/parts
{# With one match, the action makes no folder for it. #}
{{ run("merge .crossdock/parts" ~ ("/*" if builds | length > 1 else "") ~ " --out dist") }}
{{ variables(secrets, false) }}
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist
          overwrite: true
          retention-days: 7
~
  smoke:
    name: smoke {{ gh("matrix.name") }}
    needs: merge
{{ matrix(smokes, true) }}
{{ start(smokes, false) }}
{{ download("dist") }}
{{ smoke("smoke", "dist") }}
{% if publishing.wanted %}
~
  publish:
    needs: smoke
    runs-on: {{ usual.label }}
    permissions:
  {% for scope, access in publishing.permissions | items %}
      {{ scope }}: {{ access }}
  {% endfor %}
{{ start([], false) }}
{{ download("dist") }}
  {% if publishing.gate %}
      - uses: actions/download-artifact@v7
        with:
          pattern: smoke-*
          merge-multiple: true
          path: .
  {% endif %}
  {% if publishing.cosign %}
      - uses: sigstore/cosign-installer@v4.0.0
  {% endif %}
  {% if publishing.gpg %}
      - run: printenv GPG_PRIVATE_KEY | gpg --batch --import
{{ variables(["GPG_PRIVATE_KEY"], true) }}
  {% endif %}
{{ run("publish" ~ (" --channel nightly" if nightly else "") ~ " --out dist") }}
{{ variables(publishing.secrets + secrets, true) }}
{% endif %}
{% if nightly and publishing.source %}
~
  # What a new user gets today, whatever became of tonight's build.
  stable:
    name: stable {{ gh("matrix.name") }}
{{ matrix(smokes, true) }}
{{ start(smokes, false) }}
{{ smoke("stable", publishing.source) }}
{% endif %}
