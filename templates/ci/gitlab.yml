{# Only `~` makes an empty line. #}
{% set crossdock = tools.command %}
{% set rust = tools.rust or tools.xtask %}
{% set on_tag = "$CI_COMMIT_TAG =~ /^" ~ tag_prefix | replace(".", "\\.") | replace("/", "\\/") ~ "v?[0-9]/" %}
{% set on_schedule = '$CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_TAG == null' %}
{% set on_release = [on_tag] + ([on_schedule] if cron else []) %}
{% macro run(command) %}
    - {{ (crossdock ~ " " ~ command ~ config) | yaml }}
{% endmacro %}
{% macro job(name, stage, machine, conditions, needs) %}
{{ (project ~ ":" ~ name) | yaml }}:
  extends: {{ ("." ~ project ~ ":" ~ (machine.os if machine.os in ["darwin", "windows"] else "linux")) | yaml }}
  stage: {{ stage }}
  {% if machine.label %}
  tags: [{{ machine.label | yaml }}]
  {% endif %}
  rules:
  {% for condition in conditions %}
    - if: {{ condition | yaml }}
    {% if condition == on_schedule and name is startingwith("build:") %}
      variables: {SNAPSHOT_FLAG: --snapshot}
    {% endif %}
  {% endfor %}
  needs:{{ "" if needs else " []" }}
  {% for need in needs %}
    - {{ (project ~ ":" ~ need) | yaml }}
  {% endfor %}
{% endmacro %}
{% macro base(os) %}
{{ ("." ~ project ~ ":" ~ os) | yaml }}:
  variables:
    GIT_DEPTH: "0" # Versions come from tags and history.
    # GitLab caches only what is inside the checkout.
    CROSSDOCK_CACHE_DIR: $CI_PROJECT_DIR/.crossdock/ci/cache
  {% if rust and os == "linux" %}
    CARGO_HOME: $CI_PROJECT_DIR/.crossdock/ci/cargo
  {% endif %}
  {% if tools.go %}
    GOCACHE: $CI_PROJECT_DIR/.crossdock/ci/go-build
    GOMODCACHE: $CI_PROJECT_DIR/.crossdock/ci/go-mod
    GOTOOLCHAIN: auto
  {% endif %}
  {% if os == "windows" %}
  hooks:
    pre_get_sources_script: # Keep the commit's line ends.
      - git config --global core.autocrlf false
      - git config --global core.eol lf
  {% endif %}
  cache:
    key: $CI_JOB_NAME_SLUG
    paths: [.crossdock{{ ", target" if tools.xtask else "" }}]
  {% set hosted = (builds + smokes) | selectattr("machine.os", "eq", os) | rejectattr("machine.hosted") | list | length == 0 %}
  {% set steps = namespace(all=[]) %}
  {% if os == "linux" %}
  image: {{ (image or ("golang:1" if tools.go and not rust else "rust:1" if rust else "buildpack-deps:stable")) | yaml }}
    {% if tools.go and rust and not image %}
      {% set steps.all = ["apt-get update && apt-get install -y golang-go"] %}
    {% endif %}
  {% elif os == "darwin" and hosted %}
  image: macos-15-xcode-16
    {% set steps.all = ["/usr/bin/pgrep -q oahd || sudo softwareupdate --install-rosetta --agree-to-license"] %}
    {% if rust %}
      {% set steps.all = steps.all + ["curl -fsS https://sh.rustup.rs | sh -s -- -y --profile minimal", '. "$HOME/.cargo/env"'] %}
    {% endif %}
  {% elif os == "windows" and hosted and rust %}
    {% set steps.all = ["curl.exe -fsSLo $env:TEMP/rustup-init.exe https://win.rustup.rs/x86_64", "& $env:TEMP/rustup-init.exe -y --profile minimal", '$env:Path += ";$env:USERPROFILE/.cargo/bin"'] %}
  {% endif %}
  {% if os == "linux" and rust and not tools.xtask %}
    {% set steps.all = steps.all + ['export PATH="$CARGO_HOME/bin:$PATH"'] %}
  {% endif %}
  {% set steps.all = steps.all + [tools.setup[os], tools.install[os]] | select("defined") | list %}
  before_script:{{ "" if steps.all else " []" }}
  {% for step in steps.all %}
    - {{ step | yaml }}
  {% endfor %}
{% endmacro %}
{% macro smoke(kind, test, source) %}
  script:
  {% if test.packages %}
    - {{ ("apt-get update && apt-get install -y " ~ test.packages) | yaml }}
  {% endif %}
{{ run("smoke --from " ~ source ~ " --target " ~ test.target ~ (" --require " ~ test.target if test.runs else "") ~ " --junit " ~ kind ~ ".xml") }}
  artifacts:
    when: always
  {% if kind == "smoke" and publishing.gate %}
    paths: [dist.smoke]
  {% endif %}
    reports:
      junit: {{ kind }}.xml
{% endmacro %}
{% macro publish(name, condition, flags, needs) %}
{{ job(name, "deploy", usual, [condition], needs) }}
  {% if "id-token" in publishing.permissions %}
  id_tokens:
    SIGSTORE_ID_TOKEN: {aud: sigstore}
  {% endif %}
  script:
  {% if publishing.cosign %}
    - command -v cosign || (apt-get update && apt-get install -y cosign)
  {% endif %}
  {% if publishing.gpg %}
    - printenv GPG_PRIVATE_KEY | gpg --batch --import
  {% endif %}
{{ run("publish" ~ flags ~ " --out dist") }}
{% endmacro %}
{{ mark }} from {{ file }}. Change that file, then run it again.
{% if cron %}
# The nightly jobs need a pipeline schedule on the default branch, such as {{ cron }}.
{% endif %}
{% for os in ["linux"] + (builds + smokes) | map(attribute="machine.os") | select("in", ["darwin", "windows"]) | unique | list %}
~
{{ base(os) }}
{% endfor %}
~
{{ job("plan", "build", usual, ['$CI_PIPELINE_SOURCE == "merge_request_event"'] + on_release, []) }}
  script:
{{ run("ci gitlab --check") }}
{{ run("plan --any-host") }}
{% set names = namespace(builds=[], parts="", smokes=[]) %}
{% for build in builds %}
  {% set names.builds = names.builds + ["build:" ~ build.name] %}
  {% set names.parts = names.parts ~ " dist-parts/" ~ build.name %}
~
{{ job("build:" ~ build.name, "build", build.machine, on_release, ["plan"]) }}
  script:
  {% if build.packages %}
    - {{ ("apt-get update && apt-get install -y " ~ build.packages) | yaml }}
  {% endif %}
{{ run("release --target " ~ build.target ~ " $SNAPSHOT_FLAG --keep-going --out dist-parts/" ~ build.name) }}
  artifacts:
    paths: [dist-parts/{{ build.name }}]
    expire_in: 1 week
{% endfor %}
~
{{ job("merge", "build", usual, on_release, names.builds) }}
  script:
{{ run("merge" ~ names.parts ~ " --out dist") }}
  artifacts:
    paths: [dist]
    expire_in: 1 week
{% for test in smokes %}
  {% set names.smokes = names.smokes + ["smoke:" ~ test.name] %}
~
{{ job("smoke:" ~ test.name, "test", test.machine, on_release, ["merge"]) }}
{{ smoke("smoke", test, "dist") }}
{% endfor %}
{% if publishing.wanted %}
~
{{ publish("publish", on_tag, "", ["merge"] + names.smokes) }}
{% endif %}
{% if cron and publishing.wanted %}
~
{{ publish("publish-nightly", on_schedule, " --channel nightly", ["merge"] + names.smokes) }}
{% endif %}
{% for test in smokes if cron and publishing.source %}
~
{{ job("stable:" ~ test.name, "test", test.machine, [on_schedule], []) }}
{{ smoke("stable", test, publishing.source) }}
{% endfor %}
