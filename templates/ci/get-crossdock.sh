# Written by `crossdock ci`. Installs the crossdock that crossdock.pin names, as $1/bin/crossdock.
# shellcheck shell=sh
set -eu

mkdir -p "$1/bin"
root=$(cd "$1" && pwd) work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tr -d '\r' <crossdock.pin >"$work/pin"
field() { sed -n "s|^$1 ||p" "$work/pin"; }

case $(uname -s) in Linux) os=linux ;; Darwin) os=darwin ;; *) os=windows ;; esac
case $(uname -sm) in *aarch64* | *arm64* | *ARM64*) arch=arm64 ;; *x86_64*) arch=amd64 ;; *) arch=$(uname -m) ;; esac

read -r digest program url <<END
$(field "$os/$arch")
END
if [ -n "$url" ]; then
    curl -fsSL --retry 3 --output "$work/archive" --url "$url"
    found=$( (sha256sum || shasum -a 256) <"$work/archive" 2>/dev/null)
    if [ "${found%% *}" != "$digest" ]; then
        echo "error: $url does not have the SHA-256 in crossdock.pin" >&2
        exit 1
    fi
    (cd "$work" && tar -xzf archive && mv -f "./$program" "$root/bin/")
    exit
fi

read -r url commit <<END
$(field git)
END
if [ -z "$commit" ]; then
    echo "error: crossdock.pin has nothing for $os/$arch; run: crossdock pin --from URL --git URL --rev COMMIT" >&2
    exit 1
fi
if [ -e "$root/bin/crossdock" ] && grep -qsF -- "$commit" "$root/.crates.toml"; then exit; fi
# Outside the project, whose own Rust may be too old.
rust=$(field rust)
cd "$work"
unset RUSTUP_TOOLCHAIN
minor=$(rustc --version 2>/dev/null | cut -d. -f2)
if [ "${minor:-0}" -ge "${rust#*.}" ]; then
    set -- cargo
elif command -v rustup >/dev/null; then
    set -- rustup run --install "$rust" cargo
else
    export RUSTUP_HOME="$work/rustup" CARGO_HOME="$work/cargo"
    curl -fsSL --retry 3 --output rustup-init.sh https://static.rust-lang.org/rustup/rustup-init.sh
    sh rustup-init.sh -y --no-modify-path --profile minimal --default-toolchain "$rust"
    set -- env "PATH=$CARGO_HOME/bin:$PATH" cargo
fi
"$@" install --locked --git "$url" --rev "$commit" --root "$root" crossdock
