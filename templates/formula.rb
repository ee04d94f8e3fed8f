# Written by crossdock at each release; edits are overwritten.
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
{% for os, block in [("darwin", "macos"), ("linux", "linux")] %}
{%- set own = downloads | selectattr("os", "eq", os) | list %}
{%- if own and own | length == downloads | length %}
  depends_on :{{ block }}
{% endif %}
{%- if own %}
  on_{{ block }} do
{%- if own | length == 1 %}
    depends_on arch: :{{ "arm64" if own[0].arch == "arm64" else "x86_64" }}
{%- endif %}
{%- for download in own %}
    on_{{ "arm" if download.arch == "arm64" else "intel" }} do
      url {{ download.url | ruby }}
      sha256 {{ download.sha256 | ruby }}

      def install
{%- if download.format == "binary" %}
        bin.install Dir["*"].first => {{ download.programs[0] | ruby }}
{%- else %}
        # The whole archive stays together, since programs look for their files beside themselves.
        libexec.install Dir["*"]
{%- for program in download.programs %}
{%- if "/" in program %}
        # Homebrew drops an archive's top folder, if nothing lies beside it.
        bin.install_symlink [libexec/{{ program | ruby }}, libexec/{{ (program | split("/") | list)[1:] | join("/") | ruby }}].find(&:file?)
{%- else %}
        bin.install_symlink libexec/{{ program | ruby }}
{%- endif %}
{%- endfor %}
{%- endif %}
      end
    end
{%- endfor %}
  end
{% endif %}
{%- endfor %}
  test do
    assert_match {{ test.expect | ruby }}, shell_output({{ test.command }}{{ ", " ~ test.status if test.status else "" }})
  end
end
