# Written by crossdock at each release of {{ project }}; edits are overwritten.
class {{ class }} < Formula
{%- if description %}
  desc {{ description | ruby }}
{%- endif %}
{%- if homepage %}
  homepage {{ homepage | ruby }}
{%- endif %}
  version {{ version | ruby }}
{%- if ruby_license %}
  license {{ ruby_license }}
{%- endif %}
{% for it in depends if not it.os %}
  depends_on {{ it.name | ruby }}{{ " => :optional" if it.optional else "" }}
{%- if loop.last %}
{% endif %}
{%- endfor %}
{%- for os, block in [("darwin", "macos"), ("linux", "linux")] %}
{%- set own = downloads | selectattr("os", "eq", os) | list %}
{%- if own and own | length == downloads | length %}
  depends_on :{{ block }}
{% endif %}
{%- if own %}
  on_{{ block }} do
{%- if own | length == 1 %}
    depends_on arch: :{{ "arm64" if own[0].arch == "arm64" else "x86_64" }}
{%- endif %}
{%- for it in depends if it.os == os %}
    depends_on {{ it.name | ruby }}{{ " => :optional" if it.optional else "" }}
{%- endfor %}
{%- for download in own %}
    on_{{ "arm" if download.arch == "arm64" else "intel" }} do
      url {{ download.url | ruby }}
      sha256 {{ download.sha256 | ruby }}

      def install
{%- if install %}
        {{ install | indent(8) }}
{%- elif download.format == "binary" %}
        bin.install Dir["*"].first => {{ download.programs[0] | ruby }}
{%- else %}
        # The whole archive stays together, since programs look for their files beside themselves.
        libexec.install Dir["*"]
{%- for link in download.links %}
{%- if "/" in link.path %}
        # Homebrew drops an archive's top folder, if nothing lies beside it.
        {{ link.folder }}.install_symlink [libexec/{{ link.path | ruby }}, libexec/{{ (link.path | split("/") | list)[1:] | join("/") | ruby }}].find(&:file?){{ " => " ~ link.name | ruby if link.name else "" }}
{%- else %}
        {{ link.folder }}.install_symlink libexec/{{ link.path | ruby }}{{ " => " ~ link.name | ruby if link.name else "" }}
{%- endif %}
{%- endfor %}
{%- endif %}
      end
    end
{%- endfor %}
  end
{% endif %}
{%- endfor %}
{%- for name in conflicts %}
  conflicts_with {{ name | ruby }}
{% endfor %}
{%- if after_install %}
  def post_install
    {{ after_install | indent(4) }}
  end
{% endif %}
{%- if caveats %}
  def caveats
    {{ caveats | ruby }}
  end
{% endif %}
{%- if ruby %}
  {{ ruby | indent(2) }}
{% endif %}
  test do
{%- if own_test %}
    {{ own_test | indent(4) }}
{%- else %}
    assert_match {{ test.expect | ruby }}, shell_output({{ test.command }}{{ ", " ~ test.status if test.status else "" }})
{%- endif %}
  end
end
