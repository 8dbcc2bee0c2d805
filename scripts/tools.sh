# shellcheck shell=bash
# Installs the tools for testing and linting, into the checkout wherever that is possible.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

OLDEST_NODE=22.19.0 # the E2B SDK's minimum
SEAWEEDFS=4.18

need_test_packages() {
    "$root/scripts/setup" busybox-static curl dpkg-dev e2fsprogs fish git groff-base iproute2 \
        libcmocka-dev openssl procps python3 python3-venv zsh zstd
}

need_browser() {
    "$root/scripts/setup" chromium
}

need_lint_packages() {
    "$root/scripts/setup" clang-format clang-tidy jq shellcheck
}

# unless_current STAMP CONTENT COMMAND...
# Runs COMMAND, unless it last succeeded with the same CONTENT.
unless_current() {
    local stamp=$1 content=$2
    shift 2
    if [[ ! -f $stamp || $(<"$stamp") != "$content" ]]; then
        "$@" >&2
        echo "$content" >"$stamp"
    fi
}

make_venv() {
    local dir=$1
    shift
    say "installing Python packages into ${dir#"$root"/}"
    python3 -m venv --clear "$dir"
    "$dir/bin/pip" install --quiet --disable-pip-version-check "${@/#/--requirement=}"
}

# need_venv NAME REQUIREMENTS_FILE...
need_venv() {
    local dir=$root/build/$1
    shift
    unless_current "$dir/.installed" "$dir $(cat "$@")" make_venv "$dir" "$@"
}

# Puts a Python with pytest, the E2B SDK and the linters first on PATH.
use_python() {
    need_venv venv "$root/tests/requirements.txt" "$root/scripts/requirements-lint.txt"
    need_venv venv-old-sdk "$root/tests/requirements-old-sdk.txt"
    PATH=$root/build/venv/bin:$PATH
}

node_will_do() {
    local version
    command -v npm >/dev/null && version=$(node --version 2>/dev/null) &&
        printf '%s\n' "$OLDEST_NODE" "${version#v}" | sort --version-sort --check=quiet
}

download_node() (
    local dir=$1 url=${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}/latest-v22.x arch checksum
    "$root/scripts/setup" curl
    arch=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
    mkdir -p "$dir"
    cd "$dir"
    checksum=$(curl -fsSL "$url/SHASUMS256.txt" | grep "linux-$arch\.tar\.gz$")
    curl -fsSLO "$url/${checksum##* }"
    sha256sum --check --quiet <<<"$checksum"
    tar --extract --no-same-owner --strip-components=1 --file "${checksum##* }"
    rm "${checksum##* }"
)

find_conda() {
    command -v micromamba || command -v mamba || command -v conda
}

# from_conda_forge DIR PACKAGE
from_conda_forge() {
    "$(find_conda)" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2"
}

# Debian's own Node is too old, in both 12 and 13.
install_node() {
    local dir=$1
    say "installing Node 22 into ${dir#"$root"/}"
    rm -rf "$dir"
    if find_conda >/dev/null; then
        from_conda_forge "$dir" "nodejs>=$OLDEST_NODE,<23"
    else
        download_node "$dir"
    fi
    hash -r
}

# Puts a recent Node, the linters and the E2B SDK within reach.
use_node() {
    local js=$root/tests/js
    PATH=$js/node_modules/.bin:$root/build/node/bin:$PATH
    node_will_do || install_node "$root/build/node" >&2
    unless_current "$js/node_modules/.installed" "$(cat "$js"/package{,-lock}.json | sha256sum)" \
        npm ci --prefix "$js" --include=dev --no-audit --no-fund --loglevel=error
}

install_seaweedfs() {
    local dir=$1 url=https://github.com/seaweedfs/seaweedfs/releases/download/$SEAWEEDFS
    say "installing SeaweedFS into ${dir#"$root"/}"
    rm -rf "$dir"
    if find_conda >/dev/null; then
        from_conda_forge "$dir" "seaweedfs=$SEAWEEDFS"
    else
        "$root/scripts/setup" curl
        mkdir -p "$dir/bin"
        curl -fsSL "$url/linux_$(dpkg --print-architecture).tar.gz" |
            tar --extract --gzip --no-same-owner --directory "$dir/bin" weed
    fi
}

# The S3 store that artifacts are tested against.
need_seaweedfs() {
    local dir=$root/build/seaweedfs
    unless_current "$dir/.installed" "$SEAWEEDFS" install_seaweedfs "$dir"
}

# unpack_packages DIR PACKAGE...
unpack_packages() (
    local dir=$1 package
    shift
    rm -rf "$dir"
    mkdir -p "$dir"
    cd "$dir"
    local download=(apt-get -qq -o APT::Sandbox::User=root download "$@")
    "${download[@]}" || { apt-get -qq update && "${download[@]}"; }
    for package in *.deb; do
        dpkg-deb --extract "$package" .
    done
)

# Puts Debian's image registry on PATH. Installing its package would start it as a service.
use_registry() {
    local dir=$root/build/registry
    unless_current "$dir/.installed" unpacked unpack_packages "$dir" docker-registry
    PATH=$PATH:$dir/usr/bin
}

# Puts Debian's nginx on PATH. Installing its package would start it as a service.
use_nginx() {
    local dir=$root/build/nginx
    unless_current "$dir/.installed" unpacked unpack_packages "$dir" nginx
    PATH=$dir/usr/sbin:$PATH
}

# The Docker that the docker profile is tested against, which the tests start in namespaces of their
# own. Installing its packages would start it as a service.
need_docker() {
    local dir=$root/build/docker packages=(docker.io containerd runc runsc tini)
    "$root/scripts/setup" libdevmapper1.02.1
    [[ ! $(apt-cache show docker-cli 2>/dev/null) ]] || packages+=(docker-cli) # apart, since Debian 13
    unless_current "$dir/.installed" "${packages[*]}" unpack_packages "$dir" "${packages[@]}"
}
