# shellcheck shell=bash
# What every script here shares. Source it; nothing in it writes to standard output.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

# need_root PURPOSE
need_root() {
    ((EUID == 0)) || die "root is needed $1: run this again with sudo"
}

# use_debian_13 deb|deb-src
# Sets `apt` to an apt-get that sees only Debian 13, on this system's mirror. Its lists go in the
# working directory, so the system's own are left as they were. Fails if this is not Debian 12 or 13.
use_debian_13() {
    local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    apt=(apt-get -qq -o Acquire::Retries=3 -o Acquire::Languages=none -o APT::Sandbox::User=root
        -o Dir::Etc::SourceParts=- -o Dir::Etc::SourceList="$PWD/sources.list"
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD")
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk '($1 == "bookworm" || $1 == "trixie") && !found++ { print $2 }')
    [[ $mirror ]] || return

    mkdir -p lists/partial
    echo "$1 [signed-by=$keyring] $mirror trixie main" >sources.list
    "${apt[@]}" update || die "Debian 13's list of packages could not be fetched from $mirror"
}

# build DIR [CMAKE_OPTION...]
# Configures only when DIR is new or options are given, and says nothing if there is nothing to do.
build() (
    local dir=$1 log
    shift
    umask 022 # whoever builds, everyone may run the result
    mkdir -p "$dir"
    exec 9<"$dir" >&2
    flock 9

    "$root/scripts/quickjs" || exit
    "$root/scripts/xterm" || exit
    if (($# > 0)) || [[ ! -f $dir/build.ninja ]]; then
        log=$(cmake -S "$root" -B "$dir" -G Ninja "$@" 2>&1) || die "cmake failed:"$'\n'"$log"
    fi
    [[ -x $dir/hutch ]] || say "building ${dir#"$root"/}/hutch"
    log=$(ninja -C "$dir" -k 0 --quiet 2>&1) || die "the build failed:"$'\n'"$log"
    if [[ $log == *warning:* ]]; then
        echo "$log"
    fi
)
