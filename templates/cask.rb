# Written by crossdock at each release of {{ project }}; edits are overwritten.
cask {{ name | ruby }} do
  version {{ version | ruby }}
{% for os, block in [("darwin", "macos"), ("linux", "linux")] %}
{%- set own = downloads | selectattr("os", "eq", os) | list %}
{%- if own %}
  on_{{ block }} do
{%- if own | length == 1 %}
    depends_on arch: :{{ "arm64" if own[0].arch == "arm64" else "x86_64" }}
{%- endif %}
{%- for download in own %}
    on_{{ "arm" if download.arch == "arm64" else "intel" }} do
      sha256 {{ download.sha256 | ruby }}
      url {{ download.url | ruby }}
{%- if download.format == "binary" %}
      binary {{ download.file | ruby }}, target: {{ download.programs[0] | ruby }}
{%- else %}
{%- for link in download.links %}
      {{ link.stanza }} {{ link.path | ruby }}{{ ", target: " ~ link.name | ruby if link.name else "" }}
{%- endfor %}
{%- endif %}
    end
{%- endfor %}
  end
{% endif %}
{%- endfor %}
  name {{ name | ruby }}
{%- if description %}
  desc {{ description | ruby }}
{%- endif %}
  homepage {{ homepage | ruby }}
{%- if conflicts %}

  conflicts_with cask: [{{ conflicts | map("ruby") | join(", ") }}]
{%- endif %}
{%- for it in depends %}
  depends_on {{ "cask" if it.cask else "formula" }}: {{ it.name | ruby }}
{%- endfor %}
{%- if after_install %}

  postflight do
    {{ after_install | indent(4) }}
  end
{%- endif %}
{%- if ruby %}

  {{ ruby | indent(2) }}
{%- endif %}
{%- if caveats %}

  caveats {{ caveats | ruby }}
{%- endif %}
end
