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
    if (($# > 0)) || [[ ! -f $dir/build.ninja ]]; then
        log=$(cmake -S "$root" -B "$dir" -G Ninja "$@" 2>&1) || die "cmake failed:"$'\n'"$log"
    fi
    [[ -x $dir/hutch ]] || say "building ${dir#"$root"/}/hutch"
    log=$(ninja -C "$dir" -k 0 --quiet 2>&1) || die "the build failed:"$'\n'"$log"
    if [[ $log == *warning:* ]]; then
        echo "$log"
    fi
)
