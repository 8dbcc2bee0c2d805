#!/bin/sh
# Makes an image fit to be a sandbox. It runs as root in one, with the resolver's address as its
# argument, and the image may have little but a shell.
set -eu
umask 022

tool() {
    if command -v "$1" >/dev/null; then "$@"; else busybox "$@"; fi
}

# In an image these are often links to what a container's runtime provides.
replace() {
    [ ! -L "$1" ] || tool rm "$1"
    printf '%b\n' "$2" >"$1"
}

replace /etc/resolv.conf "nameserver $1"
replace /etc/hostname sandbox
replace /etc/hosts '127.0.0.1\tlocalhost\n127.0.1.1\tsandbox\n::1\tlocalhost ip6-localhost ip6-loopback'
tool mkdir -p /bin /tmp /root /run /etc/profile.d /etc/sudoers.d
tool chmod 1777 /tmp
for directory in /code /work /workspace; do
    [ -e $directory ] || { tool mkdir $directory && tool chown 1000:1000 $directory; }
done

# SDKs run commands by bash, and their checks that a server is ready use the last three.
dnf=$(command -v dnf || command -v microdnf) || dnf=
iproute=iproute2 procps=procps
[ -z "$dnf" ] || iproute=iproute procps=procps-ng
missing=
for pair in bash:bash sudo:sudo curl:curl ss:$iproute pgrep:$procps; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done

# shellcheck disable=SC2086
install_missing() {
    if command -v apt-get >/dev/null; then
        apt-get -qq -o Acquire::Retries=0 -o Acquire::http::Timeout=15 update &&
            DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
                ca-certificates $missing >/dev/null
    elif command -v apk >/dev/null; then
        apk add --quiet --no-cache ca-certificates $missing
    elif [ -n "$dnf" ]; then
        "$dnf" -y install ca-certificates $missing >/dev/null
    else
        return 1
    fi
}

if [ -n "$missing" ]; then
    echo "installing$missing"
    install_missing </dev/null 2>&1 ||
        echo "could not install$missing: going on without, until a build that skips the cache"
fi

if [ ! -e /bin/bash ]; then
    shell=$(command -v bash) || { shell=/bin/sh && echo "the image has no bash, so /bin/sh stands in"; }
    [ ! -L /bin/bash ] || tool rm /bin/bash
    printf '#!/bin/sh\nexec %s "$@"\n' "$shell" >/bin/bash
    tool chmod 755 /bin/bash
fi

echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
tool chmod 440 /etc/sudoers.d/user

# As in the base template. With no locale, programs take text for ASCII.
# shellcheck disable=SC2016
echo 'export LANG="${LANG:-C.UTF-8}"' >/etc/profile.d/00-hutch-lang.sh

# Every command runs in a login shell, and most profiles would replace the image's PATH.
if [ -f /etc/profile ]; then
    # shellcheck disable=SC2016
    {
        lines='hutch_path=$PATH'
        while IFS= read -r line || [ -n "$line" ]; do
            lines="$lines
$line"
        done </etc/profile
        printf '%s\n' "$lines" >/etc/profile
        echo 'PATH=${hutch_path:-$PATH}; unset hutch_path' >/etc/profile.d/00-hutch-path.sh
    }
fi
