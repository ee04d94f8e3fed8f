# Presets for an archive's `layout`. `archive` holds any naming keys of an `archives` entry;
# `names` is a glob of the archive names that the layout's clients look for.

pulumi-cli:
  archive:
    rename: {amd64: x64}
    wrap: {default: "{{ name }}", windows: "{{ name }}/bin"}

pulumi-plugin:
  names: "pulumi-{resource,language,analyzer,converter,tool}-*"
  archive:
    format: tar.gz

binstall:
  archive:
    name_template: "{{ name }}-v{{ version }}-{{ triple }}"
