{# One template for two workflows: `nightly` tells which. Only `~` makes an empty line. #}
{% set crossdock = tools.command %}
{% set runner_os = {"linux": "Linux", "darwin": "macOS", "windows": "Windows"} %}
{% set is_split = builds | length > 1 %}
{% set built = "merge" if is_split else "build" %}
{% set tests_published = nightly and publishing.read_secrets is not none %}
{% macro run(command) %}
        run: {{ (crossdock ~ " " ~ command ~ config) | yaml }}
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
{# Only the default branch's caches reach a tag, so only nights save one. #}
{% macro cache(name) %}
      - name: {{ name }}
        uses: actions/cache{{ "" if nightly else "/restore" }}@v5
        with:
{% endmacro %}
{% macro start(jobs, compilers, sources) %}
  {% set systems = (jobs | map(attribute="machine.os") | select("in", runner_os) | unique | list) or ["linux"] %}
    steps:
  {% if "windows" in systems %}
      - name: Keep the commit's line ends
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false && git config --global core.eol lf
  {% endif %}
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # Versions come from tags and history.
          persist-credentials: false
  {% if sources and tools.submodules %}
          submodules: recursive
  {% endif %}
  {% if sources and tools.lfs %}
          lfs: true
  {% endif %}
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
{{ cache("Cache crossdock") }}
          path: |
            ~/.cargo/registry
            ~/.cargo/git
            target
          key: xtask-{{ gh("runner.os") }}-{{ gh("runner.arch") }}-{{ gh("hashFiles('Cargo.lock', 'rust-toolchain*')") }}
  {% elif tools.compiles %}
{{ cache("Cache crossdock") }}
          path: {{ gh("runner.temp") }}/crossdock
          key: crossdock-{{ gh("runner.os") }}-{{ gh("runner.arch") }}-{{ gh("hashFiles('crossdock.pin')") }}
  {% endif %}
{{ scripts("Set up", tools.setup, systems) }}
{{ scripts("Install crossdock", tools.install, systems) }}
  {% if tools.installer %}
      - name: Install crossdock
        run: sh {{ tools.installer }} "$RUNNER_TEMP/crossdock" && echo "$RUNNER_TEMP/crossdock/bin" >> "$GITHUB_PATH"
  {% endif %}
  {% if jobs | selectattr("packages") | list %}
      - name: Install Debian's packages
        if: matrix.packages
        run: dpkg -s {{ gh("matrix.packages") }} >/dev/null 2>&1 || (sudo apt-get update && sudo apt-get install -y --no-install-recommends {{ gh("matrix.packages") }})
  {% endif %}
{% endmacro %}
{# `env` has what `ci.setup` has set. #}
{% macro variables(names, with_secrets) %}
  {% if names %}
        env:
    {% for name in names | unique %}
      {% if name == "GITHUB_TOKEN" %}
          {{ name }}: {{ gh("secrets." ~ name) }}
      {% else %}
          {{ name }}: {{ gh(("secrets." ~ name ~ " || " if with_secrets else "") ~ "vars." ~ name ~ " || env." ~ name) }}
      {% endif %}
    {% endfor %}
  {% endif %}
{% endmacro %}
{% macro matrix(jobs) %}
    runs-on: {{ gh("matrix.runner") }}
    strategy:
      fail-fast: false
      matrix:
        include:
  {% for job in jobs %}
          - name: {{ job.name }}
            runner: {{ job.machine.label | yaml }}
            flags: {{ job.flags | yaml }}
    {% if job.packages %}
            packages: {{ job.packages }}
    {% endif %}
  {% endfor %}
{% endmacro %}
{% macro upload(name, path, condition) %}
      - uses: actions/upload-artifact@v6
  {% if condition %}
        if: {{ gh(condition) }}
  {% endif %}
        with:
          name: {{ name }}
          path: {{ path }}
          overwrite: true
          retention-days: 7
{% endmacro %}
{% macro download(condition) %}
      - uses: actions/download-artifact@v7
  {% if condition %}
        if: {{ condition }}
  {% endif %}
        with:
          name: dist
          path: dist
{% endmacro %}
{% macro gather(pattern, path) %}
      - uses: actions/download-artifact@v7
        with:
          pattern: {{ pattern }}
          merge-multiple: true
          path: {{ path }}
{% endmacro %}
{% macro smoke(kind, source) %}
  {% set report = "crossdock-reports/" ~ kind ~ "-" ~ gh("matrix.name") %}
{{ run("smoke " ~ source ~ " " ~ gh("matrix.flags") ~ " --junit " ~ report ~ ".xml --report " ~ report ~ ".json") }}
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
{% if not nightly %}
  plan:
    if: github.event_name == 'pull_request'
    runs-on: {{ usual.label | yaml }}
{{ start([], true, true) }}
      - name: Check the workflows
{{ run("ci github --check") }}
      - name: Plan
{{ run("plan --any-host --hooks") }}
{{ variables(secrets + build_variables, false) }}
~
{% endif %}
  build:
    name: build {{ gh("matrix.name") }}
{% if not nightly %}
    if: github.ref_type == 'tag'
{% endif %}
{{ matrix(builds) }}
    env:
      CROSSDOCK_CACHE_DIR: {{ gh("github.workspace") }}/.crossdock/ci/cache
{% if tools.go %}
      GOCACHE: {{ gh("github.workspace") }}/.crossdock/ci/go-build
      GOMODCACHE: {{ gh("github.workspace") }}/.crossdock/ci/go-mod
{% endif %}
{{ start(builds, true, true) }}
      - name: Check the workflows
{{ run("ci github --check") }}
{{ cache("Cache the build") }}
          path: |
            .crossdock
{% if tools.rust %}
            ~/.cargo/registry
            ~/.cargo/git
{% endif %}
          key: {{ project }}-{{ gh("matrix.name") }}-at-{{ gh("github.run_id") }}
          restore-keys: {{ project }}-{{ gh("matrix.name") }}-at-
      - name: Release
{{ run("release" ~ (" " ~ gh("matrix.flags") if is_split else "") ~ (" --snapshot --report crossdock-reports/build-" ~ gh("matrix.name") ~ ".json" if nightly else "") ~ " --keep-going --out dist") }}
{{ variables(secrets + build_variables, true) }}
{{ upload("part-" ~ gh("matrix.name") if is_split else "dist", "dist", "") }}
{% if nightly %}
{{ upload("report-build-" ~ gh("matrix.name"), "crossdock-reports", "!cancelled()") }}
{% endif %}
{% if is_split %}
~
  merge:
    needs: build
    runs-on: {{ usual.label | yaml }}
{{ start([], true, true) }}
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: .crossdock/parts
      - name: Merge
{{ run("merge .crossdock/parts/* --out dist") }}
{{ variables(secrets + build_variables, true) }}
{{ upload("dist", "dist", "") }}
{% endif %}
~
{% set if_built = "needs." ~ built ~ ".result == 'success'" if tests_published else "" %}
  smoke:
    name: smoke {{ gh("matrix.name") }}
    needs: {{ built }}
{% if tests_published %}
    if: {{ gh("!cancelled()") }}
{% endif %}
{{ matrix(smokes) }}
{{ start(smokes, false, has_scripts) }}
{{ download(if_built) }}
      - name: Test the build
{% if if_built %}
        if: {{ if_built }}
{% endif %}
{{ smoke("smoke", "--from dist") }}
{{ variables(smoke_variables, true) }}
{% if tests_published %}
      # Whatever became of tonight's build. A failure fails the summary, and holds no snapshot back.
      - name: Test what users download
        if: {{ gh("!cancelled()") }}
        continue-on-error: true
{{ smoke("published", "--published") }}
{{ variables(publishing.read_secrets + smoke_variables, true) }}
{% endif %}
{{ upload("report-smoke-" ~ gh("matrix.name"), "crossdock-reports", "!cancelled()") }}
{% if publishing.gate %}
{{ upload("passed-" ~ gh("matrix.name"), "dist.smoke", "") }}
{% endif %}
{% if publishing.wanted and (not nightly or publishing.nightly_flags) %}
~
  publish:
    needs: [{{ built }}, smoke]
    runs-on: {{ usual.label | yaml }}
    permissions:
  {% for scope, access in publishing.permissions | items %}
      {{ scope }}: {{ access }}
  {% endfor %}
{{ start([], false, false) }}
{{ download("") }}
  {% if publishing.gate %}
{{ gather("passed-*", "dist.smoke") }}
  {% endif %}
  {% if publishing.cosign %}
      - uses: sigstore/cosign-installer@v4.1.2
  {% endif %}
  {% if publishing.gpg %}
      - run: printenv GPG_PRIVATE_KEY | gpg --batch --import
{{ variables(["GPG_PRIVATE_KEY"], true) }}
  {% endif %}
      - name: Publish
{{ run("publish" ~ (publishing.nightly_flags if nightly else "") ~ " --out dist") }}
{{ variables(publishing.secrets + secrets, true) }}
{% endif %}
{% if nightly %}
~
  summary:
    needs: smoke
    if: {{ gh("!cancelled()") }}
    runs-on: {{ usual.label | yaml }}
{{ start([], false, false) }}
{{ gather("report-*", "crossdock-reports") }}
      - name: Write the summary
        run: {{ (crossdock ~ " summary crossdock-reports" ~ config ~ ' | tee -a "$GITHUB_STEP_SUMMARY"') | yaml }}
{% endif %}
