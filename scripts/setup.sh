# shellcheck shell=bash
# Sourced by the other scripts. It moves to the top of the repository and gives them `set_up`.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# set_up GROUP...: installs whatever is missing of Rust, what pwb's build needs, and these groups of packages.txt.
set_up() {
    install_packages build "$@"
    install_rust
}

say() {
    echo "${0##*/}: $*" >&2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

packages_of() {
    local group
    for group; do
        awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i }' scripts/packages.txt
    done | sort -u
}

install_packages() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu; assuming that you have these: $(packages_of "$@" | xargs)"
        return
    fi
    for package in $(packages_of "$@"); do
        [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}' "$package" 2>/dev/null) == *"i "* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        say "there is no sudo here; as root, run: apt-get update && apt-get install ${missing[*]}"
        exit 1
    fi
    local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes -o DPkg::Lock::Timeout=300)
    say "installing ${missing[*]}"
    # One unreachable source fails the update, though the packages may all come from others.
    "${apt[@]}" update </dev/null || say "apt-get update failed; going on with the lists that it has"
    "${apt[@]}" install --no-install-recommends "${missing[@]}" </dev/null
}

# Whether the cargo on PATH is version $1 or later.
have_rust() {
    local version
    read -r _ version _ < <(RUSTUP_AUTO_INSTALL=0 cargo --version 2>/dev/null) &&
        printf '%s\n' "$1" "$version" | sort --version-sort --check=quiet
}

# Leaves a cargo that is new enough on PATH. An existing default toolchain and the shell's profile stay as they are.
install_rust() {
    local needed home=${CARGO_HOME:-$HOME/.cargo}
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    have_rust "$needed" && return
    export PATH=$home/bin:$PATH
    have_rust "$needed" && return
    export RUSTUP_TOOLCHAIN=stable
    have_rust "$needed" && return

    say "pwb needs Rust $needed or later; installing the stable toolchain with rustup, for $home/bin"
    local contents=(--profile minimal --component "clippy,rustfmt")
    if command -v rustup >/dev/null; then
        rustup toolchain install stable --no-self-update "${contents[@]}"
    else
        install_packages rustup
        curl --proto =https --tlsv1.2 --fail --silent --show-error https://sh.rustup.rs |
            sh -s -- -y --no-modify-path "${contents[@]}"
    fi
    if ! have_rust "$needed"; then
        say "there is still no cargo $needed or later on PATH"
        exit 1
    fi
}

# The tests build their musl guests with Zig, which comes from PyPI and is kept beneath target/.
install_zig() {
    local version=0.17.1 venv=target/zig
    [[ -e $venv/$version ]] && return
    say "installing ziglang $version into $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "ziglang==$version"
    touch "$venv/$version"
}

# Leaves in $CHROMIUM the first browser that starts and that the tests can drive.
find_browser() {
    local name
    for name in ${CHROMIUM:+"$CHROMIUM"} chromium google-chrome /snap/bin/chromium; do
        "$name" --version &>/dev/null && export CHROMIUM=$name && return
    done
    return 1
}

install_browser() {
    find_browser && return
    # Ubuntu's apt has only a stub for the snap, which a container or WSL without systemd cannot run.
    if grep -qx ID=ubuntu /etc/os-release; then
        as_root snap install chromium || true
    else
        install_packages browser
    fi
    find_browser || say "the tests of HTML reports will fail: install Google Chrome, or name a Chromium in \$CHROMIUM"
}
