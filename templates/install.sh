#!/bin/sh
# Installs a release for this machine. Written by crossdock; see --help.
#
# Nothing runs before the last line, so a download of this script that is cut short does nothing.
set -eu

PROJECT={{ project | sh }}
ARCHIVE={{ archive | sh }}
# In a version that lacks the project's main archive, another one stands in for it.
IS_MAIN={{ is_main | sh }}
BASE_URL={{ base_url | sh }}
LATEST_FILE={{ latest_file | sh }}
OWN_VERSION={{ version | sh }}
# `publish` fills this in for the copy in a channel.
OWN_CHANNEL=''
# A line for each folder that the programs may go to: VARIABLE/PATH, or a full path.
FOLDERS={{ folders | sh }}
TAB=$(printf '\t')

usage() {
    cat <<END
Installs $PROJECT.

  --version V         the version to install (default: the latest)
  --channel NAME      install from a channel, such as nightly
  --plugin NAME       install this plugin in place of $PROJECT itself
  --install-root DIR  programs land in DIR/bin, and not in $(usual_folder)
  --base-url URL      the URL or folder that holds the releases
  --target OS/ARCH    install for another machine than this one
  --no-edit-path      leave the shell's profile alone
  --silent            print only warnings and errors
END
}

say() { [ -n "$silent" ] || printf '%s\n' "$*" >&2; }
warn() { printf 'warning: %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }

# Exit status 1: the install failed; 2: bad usage; 3: this machine lacks a tool.
die() {
    printf 'error: %s\n' "$1" >&2
    exit "${2:-1}"
}

need() { has "$1" || die "this needs \`$1\`; install it and run this again" 3; }

check_word() {
    case $2 in
    *[!A-Za-z0-9._+-]* | .* | -*) die "\`$2\` is not a $1" 2 ;;
    esac
}

# An archive's name becomes that of a folder.
check_name() {
    case $1 in
    */* | *\\* | .* | -*) die "\`$1\` is not a plugin's name" 2 ;;
    esac
}

# Names come from the manifest and the archive, and none may lead out of the folder.
check_path() {
    case /$1/ in
    //* | */../*) die "$file names \`$1\`, which leads outside its folder; nothing was installed" ;;
    esac
}

usual_folder() {
    printf '%s\n' "$FOLDERS" "HOME/.$PROJECT/bin" | while IFS= read -r line; do
        case $line in
        '') ;;
        /*) printf '%s\n' "$line" ;;
        *) start=$(awk 'BEGIN { print ENVIRON[ARGV[1]] }' "${line%%/*}") && [ -n "$start" ] && printf '%s\n' "${start%/}/${line#*/}" ;;
        esac
    done | sed -n '1{s|/$||;p;}'
}

parse_arguments() {
    wanted='' channel='' plugin='' root='' base=$BASE_URL target='' edit_path=1 silent=''
    while [ $# -gt 0 ]; do
        flag=$1
        shift
        case $flag in
        --*=*) set -- "${flag#*=}" "$@" && flag=${flag%%=*} ;;
        esac
        case $flag in
        --no-edit-path | --no-modify-path) edit_path='' && continue ;;
        --silent | --quiet | -q) silent=1 && continue ;;
        -h | --help) usage && exit 0 ;;
        --version) wanted=${1:-} ;;
        --channel) channel=${1:-} ;;
        --plugin) plugin=${1:-} ;;
        --install-root) root=${1:-} ;;
        --base-url) base=${1:-} ;;
        --target) target=${1:-} ;;
        *) die "unknown option \`$flag\`; see --help" 2 ;;
        esac
        case ${1:-} in
        '' | --*) die "$flag needs a value" 2 ;;
        esac
        shift
    done
    wanted=${wanted#[vV]}
    [ "$wanted" != latest ] || wanted=''
    check_word version "$wanted"
    check_word channel "$channel"
    check_word "plugin's name" "$(printf %s "$plugin" | tr ' ' _)"
    case $base in
    '' | *'{version}'*) ;;
    "$BASE_URL") channel=${channel:-$OWN_CHANNEL} ;;
    esac
    if [ -z "$base" ]; then
        [ -f "$0" ] || die "say where the releases are, with --base-url" 2
        base=$(dirname -- "$0")
    fi
    case ${channel:+$base} in
    *'{version}'*) die "a forge has no channels; give the URL of one release's files with --base-url" 2 ;;
    esac
    base=${base#file://}
    base=${base%/}${channel:+/channels/$channel}
    bin=bin has_own_root=${root:+1}
    if [ -z "$root" ]; then
        root=$(usual_folder)
        case $root in
        '') die "HOME is not set; choose a folder with --install-root" 2 ;;
        */bin) root=${root%bin} ;;
        *) bin=. ;;
        esac
    fi
    case $root in
    \~/*) root=$HOME/${root#??} ;;
    /* | ?:*) ;;
    *) root=$PWD/$root ;;
    esac
    root=${root%/}
    bin_folder=$root/$bin
    bin_folder=${bin_folder%/.}
}

# Sets os, arch, libc (musl, a glibc version, or nothing) and platform.
detect() {
    libc=''
    if [ -n "$target" ]; then
        platform=$(printf %s "$target" | tr '[:upper:]' '[:lower:]')
        os=${platform%%[/-]*} arch=${platform#*[/-]}
        case $arch in
        *-*) libc=${arch#*-} arch=${arch%%-*} ;;
        esac
    else
        os=$(uname -s | tr '[:upper:]' '[:lower:]') arch=$(uname -m)
        case $os-$arch in
        # These name the kind of board, and not its processor.
        netbsd-evb* | freebsd-arm) arch=$(uname -p) ;;
        aix-*) arch=ppc64 ;;
        sunos-*) if [ "$(uname -o)" = illumos ]; then os=illumos; else os=solaris; fi ;;
        # The kernel doesn't say its byte order. The sixth byte of any program does.
        linux-mips | linux-mips64) [ "$(od -An -tu1 -j5 -N1 /bin/sh | tr -d ' ')" != 1 ] || arch=${arch}le ;;
        esac
    fi
    case $os in
    macos) os=darwin ;;
    # An emulated shell calls its processor x86_64, but adds the real one to the system's name.
    *_nt-*-arm64) os=windows arch=arm64 ;;
    *_nt*) os=windows ;;
    esac
    case $arch in
    x86_64 | x64 | i86pc) arch=amd64 ;;
    aarch64) arch=arm64 ;;
    i?86 | x86) arch=386 ;;
    armv7* | earmv7* | armv8l) arch=armv7 ;;
    armv6* | earmv6*) arch=armv6 ;;
    armv5*) arch=armv5 ;;
    powerpc64) arch=ppc64 ;;
    loongarch64) arch=loong64 ;;
    esac
    if [ -n "$target" ]; then
        platform=$os/$arch${libc:+-$libc}
        return
    fi
    # Under Rosetta uname says x86_64, and only the hardware's own answer is right.
    if [ "$os" = darwin ] && [ "$(PATH=$PATH:/usr/sbin sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then
        arch=arm64
    fi
    if [ "$os" = linux ]; then
        # A 32-bit system on a 64-bit kernel, as on many a Raspberry Pi.
        case $arch-$(getconf LONG_BIT 2>/dev/null) in
        arm64-32) arch=armv7 ;;
        amd64-32) arch=386 ;;
        esac
        if libc=$(getconf GNU_LIBC_VERSION 2>/dev/null); then
            libc=${libc#glibc }
        elif ldd --version 2>&1 | grep -qi musl; then
            libc=musl
        fi
    fi
    platform=$os/$arch
    [ "$libc" != musl ] || platform=$platform-musl
}

# Copies the published file $1 to $2. A failure's reason is left in $work/why.
fetch() {
    source=$base
    case $source in
    *'{version}'*) source=${source%%'{version}'*}$version${source#*'{version}'} ;;
    esac
    source=$source/$1
    case $source in
    *://*) source=$(printf %s "$source" | sed 's/+/%2B/g; s/ /%20/g') ;;
    *) cp -- "$source" "$2" 2>"$work/why" && return || return 1 ;;
    esac
    if has curl; then
        redirects='=http,https'
        case $source in https:*) redirects='=https' ;; esac
        # Snap's curl may write no file below a hidden folder, so it gets a pipe.
        rm -f "$work/failed"
        { { curl -fgsSL --retry 2 --connect-timeout 30 --speed-limit 1 --speed-time 60 \
            --proto-redir "$redirects" "$source" 2>&3 || : >"$work/failed"; } |
            cat >"$2" 2>&3 || : >"$work/failed"; } 3>&1 | cat >"$work/why"
        [ ! -e "$work/failed" ]
    elif has wget; then
        wget -t 3 -O "$2" "$source" 2>"$work/why"
    else
        die "this needs \`curl\` or \`wget\`; install one and run this again" 3
    fi
}

failed_fetch() {
    printf 'cannot download %s from %s: %s' "$1" "$(printf %s "$base" | sed 's|//[^/]*@|//|')" \
        "$(grep . "$work/why" | tail -n 1)"
}

# Prints each string and `true` of a JSON file as PATH<tab>VALUE, with paths like .artifacts.0.name.
flatten() {
    awk 'BEGIN { RS = "\"" }
    function emit(value,    i, path) {
        for (i = 1; i <= depth; i++) path = path "." key[i]
        print path "\t" value
    }
    quoted {
        text = text $0
        if (match($0, /\\+$/) && RLENGTH % 2) { text = substr(text, 1, length(text) - 1) "\""; next }
        if (naming) key[depth] = text; else emit(text)
        quoted = naming = 0
        next
    }
    {
        gsub(/[ \t\r\n]+/, "")
        for (n = 1; n <= length($0); n++) {
            c = substr($0, n, 1)
            if (c == "{" || c == "[") { list[++depth] = c == "["; key[depth] = 0; naming = c == "{" }
            else if (c == "}" || c == "]") { depth--; naming = 0 }
            else if (c == ",") { if (list[depth]) key[depth]++; else naming = 1 }
            else if (c == "t") emit("true")
        }
        quoted = 1; text = ""
    }' "$1"
}

# Prints a manifest's archives as NAME TARGET NEEDS FORMAT SHA256 FILE PROGRAM..., between tabs.
# NEEDS is the newest glibc that the programs need, or `static`.
list_archives() {
    flatten "$1" | awk -F '\t' '
    function minor(version,    parts) { split(version, parts, "."); return parts[2] + 0 }
    split($1, p, ".") > 3 && p[2] == "artifacts" {
        i = last = p[3] + 0
        if (p[4] != "archive") file[i, p[4]] = $2
        else if (p[5] != "binaries") archive[i, p[5]] = $2
        else if (p[7] == "name") bare[i] = "\t" $2
        else if (p[7] == "path") programs[i] = programs[i] "\t" $2
        else if (p[7] == "interpreter" && needs[i] == "") needs[i] = "2.0"
        else if (p[7] == "glibc" && minor($2) > minor(needs[i])) needs[i] = $2
    }
    END {
        OFS = "\t"
        for (i = 0; i <= last; i++) if (archive[i, "name"] != "") {
            # A bare program is published under a longer name than its own.
            if (archive[i, "format"] == "binary") programs[i] = bare[i] (file[i, "target"] ~ /^windows/ ? ".exe" : "")
            print archive[i, "name"], file[i, "target"], (needs[i] == "" ? "static" : needs[i]),
                archive[i, "format"], file[i, "sha256"], file[i, "name"] programs[i]
        }
    }'
}

# Finds the wanted version of the project $1, and lists its archives in $work/archives.
open_release() {
    project=$1 version=$wanted latest=$1-latest-version problem=''
    [ "$project" != "$PROJECT" ] || latest=$LATEST_FILE
    case $base in
    # A forge has a folder for each version, and no file that names the latest.
    *'{version}'*) version=${version:-$OWN_VERSION} ;;
    esac
    if [ -z "$version" ]; then
        if fetch "$latest" "$work/latest"; then
            version=$(tr -d ' \r\n' <"$work/latest")
            case $version in
            '' | [!0-9]* | *[!A-Za-z0-9.+-]*) die "$latest does not hold a version" ;;
            esac
        else
            problem=$(failed_fetch "$latest")
        fi
    fi
    if [ -n "$version" ] && ! fetch "$project-$version-manifest.json" "$work/manifest"; then
        problem=$(failed_fetch "$project-$version-manifest.json")
    fi
    if [ -n "$problem" ]; then
        # A dist/ folder holds one version, under a plain name.
        fetch manifest.json "$work/manifest" || return 1
        flatten "$work/manifest" | tr '\t' = >"$work/fields"
        held=$(sed -n 's/^\.version=//p' "$work/fields")
        grep -qFx ".project=$project" "$work/fields" && [ "${version:-$held}" = "$held" ] || return 1
        version=$held
    fi
    list_archives "$work/manifest" >"$work/archives"
    [ -s "$work/archives" ] || die "the manifest of $project $version is damaged, or lists no archive"
}

# Sets name: the archive called $1; else the only one that ends in -$1; with `any`, else the
# version's own main archive, which is the shortest unless its manifest names one.
choose_name() {
    main=$(flatten "$work/manifest" | awk -F '\t' '$1 == ".installers_archive" { print $2 }')
    name=$(awk -F '\t' -v wanted="$1" -v any="${2:-}" -v main="${main:-$project}" '!seen[$1]++ {
        if (substr($1, length($1) - length(wanted)) == "-" wanted) { ending = $1; endings++ }
        if (shortest == "" || length($1) < length(shortest)) shortest = $1
    }
    END {
        if (wanted in seen) print wanted
        else if (any) print ((main in seen) ? main : shortest)
        else if (endings == 1) print ending
    }' "$work/archives")
    [ -n "$name" ]
}

find_release() {
    if [ -z "$plugin" ]; then
        open_release "$PROJECT" || die "$problem$(versions_for_platform)"
        choose_name "$ARCHIVE" "$IS_MAIN" || die "$PROJECT $version has no $ARCHIVE; name another version with --version"
        return
    fi
    if open_release "$PROJECT"; then
        choose_name "$plugin" && return
        problem="$PROJECT $version has no one plugin named \`$plugin\`; it has: $(cut -f 1 "$work/archives" | sort -u | tr '\n' ' ')"
    fi
    # A plugin may be a project of its own, with its own versions, in the same folder.
    first_problem=$problem
    open_release "$plugin" || die "$first_problem"
    choose_name "$plugin" any
}

# Sets row to the archive for the target $1, if there is one that this machine's libc can run.
try() {
    row=$(awk -F '\t' -v name="$name" -v target="$1" '$1 == name && $2 == target { print; exit }' "$work/archives")
    [ -n "$row" ] || return 1
    needs=$(printf %s "$row" | cut -f 3)
    case $needs/$libc/$1 in
    static/* | */musl/*-musl) ;;
    */musl/* | *-musl) return 1 ;;
    2.*/2.*)
        have=${libc#2.} least=${needs#2.}
        [ "${have%%[!0-9]*}" -lt "${least%%.*}" ] || return 0
        reason=" (it needs glibc $needs, and this machine has $libc)"
        return 1
        ;;
    esac
}

choose_archive() {
    reason=''
    try "$platform" && return
    case $os in
    linux) try "$os/$arch" || try "$os/$arch-musl" ;;
    darwin) try darwin/universal ;;
    *) false ;;
    esac && return
    # 32-bit ARM runs the programs of its older versions.
    case $arch in
    armv7) older='armv6 arm' ;;
    armv6) older=arm ;;
    *) older='' ;;
    esac
    for kind in $older; do
        try "$os/$kind" && return
        try "$os/$kind-musl" && return
    done
    lacking="$name $version has no build for $platform$reason"
    case $target:$platform in
    :darwin/arm64) emulator=Rosetta && arch -x86_64 /usr/bin/true 2>/dev/null ;;
    :windows/arm64) emulator='x64 emulation' ;;
    *) false ;;
    esac && try "$os/amd64" && {
        warn "$lacking; installing $os/amd64, which runs under $emulator$(versions_for_platform)"
        return
    }
    built=$(awk -F '\t' -v name="$name" '$1 == name { printf " %s", $2 }' "$work/archives")
    die "$lacking; it has:$built$(versions_for_platform)"
}

# Prints a line of the other published versions that have this platform.
versions_for_platform() {
    fetch "$project-index.json" "$work/index" || return 0
    flatten "$work/index" | awk -F '\t' -v platform="$platform" -v this="$version" '
    split($1, p, ".") > 3 && p[2] == "versions" {
        i = last = p[3] + 0
        if (p[4] == "version") version[i] = $2
        if (p[4] == "yanked") yanked[i] = 1
        if (p[4] == "targets" && ($2 == platform || $2 == platform "-musl")) fits[i] = 1
        if (p[4] == "targets" && $2 == "darwin/universal" && platform ~ /^darwin/) fits[i] = 1
    }
    END {
        for (i = 0; i <= last; i++) if (fits[i] && !yanked[i] && version[i] != this) all = all " " version[i]
        if (all == "") printf "\nno other version has %s", platform
        else printf "\nversions with %s, for --version:%s", platform, all
    }'
}

check_yanked() {
    # `latest` names none that is.
    case $wanted:$base in :*'{version}'*) ;; :*) return ;; esac
    full=$(sed -n 's/^  "version": "\([0-9A-Za-z.+-]*\)",$/\1/p' "$work/manifest")
    if fetch "$project-${full:-$version}-yanked.txt" "$work/yanked" && grep -q 'was yanked' "$work/yanked"; then
        warn "$project $version is yanked: its makers have withdrawn it"
    fi
}

download() {
    IFS=$TAB read -r _ chosen _ format expected file programs <<END
$row
END
    for sum in sha256sum 'shasum -a 256' sha256 'openssl dgst -sha256 -r' ''; do
        ! has "${sum%% *}" || break
    done
    [ -n "$sum" ] || need sha256sum
    say "Downloading $name $version for $chosen"
    fetch "$file" "$work/download" || die "$(failed_fetch "$file")"
    actual=$($sum <"$work/download" | cut -c 1-64)
    if [ -z "$expected" ] || [ "$actual" != "$expected" ]; then
        die "$file is corrupt: its SHA-256 is $actual, and should be $expected; nothing was installed"
    fi
}

unpack() {
    mkdir "$work/files"
    cd "$work/files"
    case $format in
    tar.gz) need gzip && gzip -dc <../download ;;
    tar.xz) if has xz; then xz -dc; else cat; fi <../download ;;
    tar.zst) need zstd && zstd -dcq <../download ;;
    zip) need unzip && unzip -q ../download >&2 ;;
    binary) check_path "$programs" && cp ../download "./$programs" ;;
    *) die "this installer can't unpack $format; download the newest one" ;;
    esac </dev/null >../tar || die "cannot unpack $file"
    if [ -s ../tar ]; then
        need tar
        # macOS has no xz, but its tar reads the format.
        tar -xof ../tar || { [ "$format" != tar.xz ] || need xz; die "cannot unpack $file"; }
    fi
    find . ! -type d | sed 's|^\./||' >../found
    while IFS= read -r path; do
        check_path "$path"
        # Later files could be written through a link to a folder.
        [ ! -L "./$path" ] || [ -f "./$path" ] || check_path "$(readlink "./$path")"
    done <../found
    printf '%s\n' "$programs" | tr '\t' '\n' >../programs
    while IFS= read -r program; do
        [ -n "$program" ] || continue
        check_path "$program"
        [ -L "./$program" ] || chmod 755 "./$program" || die "$file lacks $program"
    done <../programs
}

# Pulumi keeps each version of a plugin in a folder of its own. One on PATH would take the place of all.
choose_plugin_folder() {
    is_plugin=''
    case $has_own_root:$name in
    :pulumi-resource-* | :pulumi-language-* | :pulumi-analyzer-* | :pulumi-converter-* | :pulumi-tool-*) ;;
    *) return 0 ;;
    esac
    [ -n "${PULUMI_HOME:-${HOME:-}}" ] || die "HOME is not set; set it, or PULUMI_HOME" 2
    root=${PULUMI_HOME:-$HOME/.pulumi}/plugins/${name#pulumi-}-v$version
    case $root in /* | ?:*) ;; *) root=$started_in/$root ;; esac
    is_plugin=1 bin=. bin_folder=$root
    # While this file is there, Pulumi takes the folder for unfinished.
    { mkdir -p "${root%/*}" && : >"$root.partial" && mkdir -p "$root"; } || die "cannot write in ${root%/*}"
}

# Sets share to the archive's own folder in the root, and the names of its lists there. Another project
# may have an archive of the same name, whose files are not this one's to remove.
choose_share() {
    share=share/$name
    first_project=$(cat "$root/$share/.project" 2>/dev/null) || first_project=$project
    if [ "$first_project" != "$project" ] || [ -d "$root/$share.$project" ]; then share=$share.$project; fi
    receipt=$share/.installed digests=$share/.digests owner=$share/.project
}

# Lays the files out in $work/new as they will lie in the root, and lists them in $work/list.
arrange() {
    first=${programs%%"$TAB"*}
    # A release that another tool made may not list its programs.
    [ -n "$first" ] || first=$(find . -type f \( -perm -100 -o -name '*.exe' \) | sed 's|^\./||' | sort | head -n 1)
    [ -n "$first" ] || die "$file holds no program"
    home=${first%"${first##*/}"}
    above=${home%/}
    above=${above%"${above##*/}"}
    while IFS= read -r path; do
        case $path in
        "$home"*) place=bin/${path#"$home"} ;;
        "$above"*/*) place=${path#"$above"} ;;
        *) place=$share/${path#"$above"} ;;
        esac
        page=${path##*/}
        stem=${page%%.*}
        case $page in
        *.so.* | *[.v-][0-9].[0-9] | *.[0-9][0-9].[0-9]) shared='' ;;
        *.[1-8]) shared=man/man${page##*.}/$page ;;
        *.[1-8].gz) shared=${page%.gz} && shared=man/man${shared##*.}/$page ;;
        *.bash) shared=bash-completion/completions/$stem ;;
        *.fish) shared=fish/vendor_completions.d/$page ;;
        _*.*) [ "$page" = "$stem.zsh" ] && shared=zsh/site-functions/$stem || shared='' ;;
        *.zsh | _*) shared=zsh/site-functions/_${stem#_} ;;
        *) shared='' ;;
        esac
        # A script is a completion if it is named after a program.
        case $page:$shared in
        *:man/*) ;;
        *.ps1:*) shared='' ;;
        *) sed 's|.*/||' ../programs | grep -qFx -e "${stem#_}" || shared='' ;;
        esac
        case /$path in */lib/* | */libexec/*) shared='' ;; esac
        if [ -n "$shared" ] && [ -z "$is_plugin" ] && [ ! -L "./$path" ] && [ ! -e "../new/share/$shared" ] &&
            ! grep -qFx -e "$path" ../programs; then
            case /${path#"$above"} in
            */*[Cc]omplet*/* | */man/* | */man[1-8]/* | */manpages/* | */doc/* | */docs/*) place=share/$shared ;;
            *) if [ "${path#"$home"}" = "$page" ] || [ "${path#"$above"}" = "$page" ] || [ "$place" = "share/$shared" ]; then
                place=share/$shared
            else
                # In any other folder, the program itself may look for it.
                mkdir -p "../new/share/${shared%/*}"
                cp -p "./$path" "../new/share/$shared"
                printf '%s\n' "share/$shared"
            fi ;;
            esac
        fi
        case $place in
        bin/README* | bin/LICEN[CS]E* | bin/COPYING* | bin/NOTICE* | bin/CHANGELOG* | bin/doc/* | bin/docs/* | bin/man/* | bin/completions/*)
            place=$share/${place#bin/} ;;
        bin/*) place=$bin/${place#bin/} ;;
        esac
        [ -z "$is_plugin" ] || place=./$path
        if [ "$path" = "$first" ] || grep -qFx -e "$path" ../programs; then printf '%s\n' "$place" >&3; fi
        mkdir -p "../new/${place%/*}"
        [ -e "../new/$place" ] || [ -L "../new/$place" ] || printf '%s\n' "$place"
        mv -f "./$path" "../new/$place"
    done <../found >../places 3>../commands
    mkdir -p "../new/$share"
    cd "$root/"
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }
digest() { if [ -L "$1" ]; then readlink "$1" | $sum; else $sum <"$1"; fi | cut -c 1-64; }

# Whether the root's file $1 is in any of the lists that follow. A volume that ignores letter case, as a
# Mac's does, has one file for several spellings.
is_listed() (
    sought=$1
    shift
    grep -hiFx -e "$sought" "$@" 2>/dev/null | {
        while IFS= read -r other; do
            # shellcheck disable=SC3013 # Every sh has -ef, and POSIX since 2024.
            if [ "$other" = "$sought" ] || [ "./$other" -ef "./$sought" ]; then exit 0; fi
        done
        exit 1
    }
)

# Whether the file $1 in the root was edited since an installer put it there, or none did.
is_users() {
    exists "./$1" && [ ! -d "./$1" ] || return 1
    ! grep -qiFx -e "$(digest "./$1") $1" "$work/known" || return 1
    for old in share/*/.installed; do
        # A receipt without digests is younger than the files that came with it.
        if [ ! -f "${old%/*}/.digests" ] && is_listed "$1" "$old"; then
            [ -n "$(find "./$1" -newer "$old")" ] || return 1
        fi
    done
}

# Whether this version's file $1 must be in place even where the user has another of that name.
must_be_ours() {
    ! grep -qFx -e "$1" "$work/commands" || return 0
    case $is_plugin:$1 in
    1:* | :lib/* | :libexec/* | :"$bin"/lib/* | :"$bin"/libexec/*) return 0 ;;
    :etc/* | :"$bin"/etc/* | *.conf | *.cfg | *.ini | *.json | *.toml | *.yaml | *.yml) [ -x "$work/new/$1" ] ;;
    # Without a receipt, another installer put it there.
    *) [ "${1#"$bin"/}" != "$1" ] || [ -x "$work/new/$1" ] || [ ! -f "./$receipt" ] ;;
    esac
}

# Sets spare to $1, with a number if the user has a file of that name.
choose_spare() {
    spare=$1 number=0
    while is_users "$spare" || [ -d "./$spare" ]; do
        number=$((number + 1))
        spare=$1.$number
    done
}

# Lists in $work/list what to move into the root, and in $work/obsolete what to delete there, so
# that no file of the user's is lost.
protect() {
    cat share/*/.digests >"$work/known" 2>/dev/null || :
    cp "$work/places" "$work/new/$receipt"
    while IFS= read -r path; do
        new=$(digest "$work/new/$path")
        printf '%s %s\n' "$new" "$path" >&3
        if is_users "$path" && [ "$(digest "./$path")" != "$new" ]; then
            if must_be_ours "$path"; then
                choose_spare "$path.saved"
                cp -pP "./$path" "$work/new/$spare"
                printf '%s\n' "$spare"
                printf '%s\n' "your $root/$path is kept as $spare" >&4
            else
                choose_spare "$path.new"
                mv "$work/new/$path" "$work/new/$spare"
                printf '%s %s\n' "$new" "$spare" >&3
                printf '%s\n' "$spare" >>"$work/new/$receipt"
                printf '%s\n' "your $root/$path is kept; this version's is $spare" >&4
                path=$spare
            fi
        fi
        printf '%s\n' "$path"
    done <"$work/places" >"$work/list" 3>"$work/new/$digests" 4>"$work/notes"
    printf '%s\n' "$project" >"$work/new/$owner"
    printf '%s\n' "$owner" "$digests" >>"$work/new/$receipt"
    printf '%s\n' "$owner" "$digests" "$receipt" >>"$work/list"
    { grep -vFx -f "$work/new/$receipt" "$receipt" 2>/dev/null || :; } | while IFS= read -r path; do
        if is_listed "$path" "$work/new/$receipt"; then
            continue
        elif is_users "$path"; then
            printf '%s\n' "your $root/$path is kept, though this version has no such file" >&4
        else
            printf '%s\n' "$path"
        fi
    done >"$work/obsolete" 4>>"$work/notes"
}

remove_empty_folders() {
    [ ! -d "$1" ] || [ -L "$1" ] || find "$1" -depth -type d -exec rmdir {} ';' 2>/dev/null || :
}

# Moves aside the previous version's files that stand where this one has a folder, and those in a
# folder that has become a file.
clear_the_way() {
    awk 'NR == FNR { new[$0]; next }
    { for (path in new) if (index(path, $0 "/") == 1 || index($0, path "/") == 1) { print; next } }' \
        "$work/list" "$work/obsolete" | while IFS= read -r path; do
        exists "$root/$path" || continue
        mkdir -p "$work/aside/${path%/*}"
        printf '%s\n' "$path" >>"$work/cleared"
        mv -f "$root/$path" "$work/aside/$path"
    done
}

# Renames each file into place. Until the last one is, `finish` can put the old ones back.
swap() {
    clear_the_way
    while IFS= read -r path; do
        remove_empty_folders "$root/$path"
        [ ! -d "$root/$path" ] || die "$root/$path is a folder; move it away and run this again"
        mkdir -p "$root/${path%/*}" "$work/old/${path%/*}"
        if [ -e "$root/$path" ] || [ -L "$root/$path" ]; then
            ln -P "$root/$path" "$work/old/$path" 2>/dev/null || cp -pP "$root/$path" "$work/old/$path"
        fi
        printf '%s\n' "$path" >>"$work/swapped"
        mv -f "$work/new/$path" "$root/$path"
    done <"$work/list"
    rm -f "$work/swapped" "$work/cleared"
    # What the previous version installed, and nothing installed here still has.
    while IFS= read -r path; do
        if exists "$root/$path" && [ ! -d "$root/$path" ]; then
            is_listed "$path" share/*/.installed || rm -f "$root/$path"
        fi
    done <"$work/obsolete"
}

finish() {
    if [ -f "$work/swapped" ]; then
        while IFS= read -r path; do
            if [ -e "$work/new/$path" ]; then
                continue
            elif [ -e "$work/old/$path" ] || [ -L "$work/old/$path" ]; then
                mv -f "$work/old/$path" "$root/$path" || :
            else
                rm -f "$root/$path" || :
            fi
        done <"$work/swapped"
    fi
    if [ -f "$work/cleared" ]; then
        while IFS= read -r path; do
            remove_empty_folders "$root/$path"
            { mkdir -p "$root/${path%/*}" && mv -f "$work/aside/$path" "$root/$path"; } || :
        done <"$work/cleared"
    fi
    cd /
    rm -rf "$work"
    rmdir "${work%/*}" 2>/dev/null || :
}

add_to_path() {
    case :$PATH: in *:"$bin_folder":* | *:"$bin_folder/":*)
        command=$(sed -n '1s|.*/||p' "$work/commands")
        found=$(command -v "$command" || :)
        if [ -n "$found" ] && [ -z "$target" ] && ! cmp -s "$found" "$bin_folder/$command"; then
            warn "\`$command\` still runs $found, which is earlier on your PATH"
        fi
        return
        ;;
    esac
    if [ -z "$edit_path" ] || [ -n "$target" ] || [ -z "${HOME:-}" ]; then
        say "Add $bin_folder to your PATH."
        return
    fi
    [ -z "${GITHUB_PATH:-}" ] || printf '%s\n' "$bin_folder" >>"$GITHUB_PATH"
    quoted=$(printf %s "$bin_folder" | sed "s/'/'\\\\''/g")
    line="export PATH='$quoted':\"\$PATH\""
    case ${SHELL:-}:$os in
    */zsh:*) profile=${ZDOTDIR:-$HOME}/.zshrc ;;
    */bash:darwin) profile=$HOME/.bash_profile ;;
    */bash:*) profile=$HOME/.bashrc ;;
    */fish:*) profile=${XDG_CONFIG_HOME:-$HOME/.config}/fish/conf.d/$PROJECT.fish line="fish_add_path -g '$quoted'" ;;
    *) profile=$HOME/.profile ;;
    esac
    # bash stops reading .profile once .bash_profile exists.
    [ "$profile" != "$HOME/.bash_profile" ] || [ -f "$profile" ] || profile=$HOME/.profile
    if grep -qFx -e "$line" "$profile" 2>/dev/null ||
        { mkdir -p "${profile%/*}" && printf '\n%s\n' "$line" >>"$profile"; } 2>/dev/null; then
        say "$profile puts $bin_folder on the PATH of new shells."
    else
        warn "cannot write $profile; add $bin_folder to your PATH"
    fi
}

main() {
    need awk
    started_in=$PWD
    parse_arguments "$@"
    detect
    # What is installed outside the home folder is for everyone.
    mask=$(umask)
    case $root/ in "${HOME:-/nowhere}"/*) ;; *) umask 022 ;; esac
    # Inside the root, so that the swap is renames within one file system.
    { mkdir -p "$root/" && work=$(mktemp -d "$root/.install.XXXXXX"); } ||
        die "cannot write in $root; choose another folder with --install-root"
    trap finish EXIT
    trap 'exit 130' HUP INT TERM
    find_release
    choose_archive
    check_name "$name"
    check_yanked
    download
    unpack
    choose_plugin_folder
    choose_share
    arrange
    protect
    swap
    [ -z "$is_plugin" ] || rm "$root.partial"
    say "Installed $name $version in $bin_folder"
    while IFS= read -r note; do warn "$note"; done <"$work/notes"
    umask "$mask"
    [ -n "$is_plugin" ] || add_to_path
}

{ main "$@"; }
