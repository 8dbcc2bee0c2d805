#!/bin/sh
# Prints NAME:UID:GID for the account that its argument names or numbers, making that if it is missing.
# It runs as root in a build's sandbox, whose image may have little but a shell.
set -eu
name=$1

tool() {
    if command -v "$1" >/dev/null; then "$@"; else busybox "$@"; fi
}

# has FILE FIELD VALUE: whether a line of a table has that as its name (1) or its number (3).
has() {
    while IFS=: read -r first _ third fourth _ || [ -n "$first" ]; do
        if [ "$2:$first" = "1:$3" ] || [ "$2:$third" = "3:$3" ]; then
            found=$first:$third:$fourth
            return 0
        fi
    done <"$1"
    return 1
}

# Where two have one number, the first gives it its name.
prepend() {
    lines=$2
    while IFS= read -r line || [ -n "$line" ]; do
        lines="$lines
$line"
    done <"$1"
    printf '%s\n' "$lines" >"$1"
}

umask 022
[ -d /etc ] || tool mkdir /etc
[ -s /etc/passwd ] || echo 'root:x:0:0:root:/root:/bin/sh' >/etc/passwd
[ -s /etc/group ] || echo 'root:x:0:' >/etc/group

if has /etc/passwd 1 "$name" || has /etc/passwd 3 "$name"; then
    echo "$found"
    exit
fi

# The usual account has the same number in every template, so that volumes suit them all.
case $name in
user) id=1000 ;;
*[!0-9]*)
    id=1001
    while has /etc/passwd 3 $id || has /etc/group 3 $id; do id=$((id + 1)); done
    ;;
*) id=$name name=user$name ;;
esac

has /etc/group 1 "$name" || prepend /etc/group "$name:x:$id:"
prepend /etc/passwd "$name:x:$id:$id::/home/$name:/bin/bash"
[ ! -f /etc/shadow ] || prepend /etc/shadow "$name:*:::::::"
tool mkdir -p "/home/$name"
[ ! -d /etc/skel ] || tool cp -R /etc/skel/. "/home/$name" || true
tool chown -R "$id:$id" "/home/$name"
echo "$name:$id:$id"
