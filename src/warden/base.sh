#!/bin/sh
# The recipe for the base layer. The warden runs it as root, with an empty directory to fill.
# Lines that start with "I: " are shown to the operator as progress, and "WARNING: " as warnings.
set -eu
root=$1
packages=bash,ca-certificates,curl,git,iproute2,less,ncurses-base,ncurses-bin,nodejs,npm,procps
packages=$packages,python-is-python3,python3,python3-pip,python3-venv,sudo,unzip,xz-utils

if ! command -v mmdebstrap >/dev/null; then
    echo "mmdebstrap is not installed: run scripts/setup"
    exit 1
fi

# Inside a sandbox fsync promises nothing, so dpkg need not wait for it.
TMPDIR=/tmp mmdebstrap --verbose --mode=root --variant=apt --format=directory \
    --include="$packages" \
    --aptopt='Acquire::Retries "3"' \
    --aptopt='Acquire::Languages "none"' \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    bookworm "$root" </dev/null

echo "I: setting up the user and the directories..."
chroot "$root" useradd --create-home --uid 1000 --user-group --shell /bin/bash user
chmod 755 "$root/home/user"
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
chmod 440 "$root/etc/sudoers.d/user"
install -d -o 1000 -g 1000 "$root/work" "$root/workspace" "$root/code"

# Every command runs in a login shell. This one starts no other process, and keeps a PATH that the
# caller has set.
cat >"$root/etc/profile" <<'EOF'
export LANG="${LANG:-C.UTF-8}"
if [ "${PS1-}" ] && [ "${BASH-}" ] && [ "$BASH" != /bin/sh ]; then
    . /etc/bash.bashrc
fi
for script in /etc/profile.d/*.sh; do
    if [ -r "$script" ]; then
        . "$script"
    fi
done
unset script
EOF
sed -i '/^mesg /d' "$root/root/.profile"
rm -f "$root/home/user/.bash_logout"

# A sandbox is disposable, so pip and npm may install outside a virtual environment, as any user.
rm -f "$root"/usr/lib/python3*/EXTERNALLY-MANAGED
install -d "$root/usr/local/lib/node_modules"

echo "I: installing uv..."
# pip runs in the new root, but reaches the network as the host does and trusts what the host trusts.
host_bundle=${PIP_CERT:-${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}}
cat "$root/etc/ssl/certs/ca-certificates.crt" "$host_bundle" >"$root/tmp/ca.crt" || true
cat /etc/hosts >"$root/etc/hosts" || true
if ! chroot "$root" env PIP_CERT=/tmp/ca.crt REQUESTS_CA_BUNDLE=/tmp/ca.crt HOME=/tmp \
    pip install --no-cache-dir --only-binary :all: --retries 2 --timeout 20 \
    --root-user-action ignore --disable-pip-version-check --quiet uv 2>"$root/tmp/pip.log"; then
    echo "WARNING: the base template lacks uv, which pip could not install: $(tail -n 1 "$root/tmp/pip.log")"
fi
find "$root/usr/local" -type d -exec chown 1000:1000 {} +

# mmdebstrap copied these from the host, whose names are none of a sandbox's business.
echo sandbox >"$root/etc/hostname"
printf '127.0.0.1\tlocalhost\n127.0.1.1\tsandbox\n::1\tlocalhost ip6-localhost ip6-loopback\n' \
    >"$root/etc/hosts"
rm -f "$root/etc/resolv.conf"
echo 'nameserver 192.0.0.1' >"$root/etc/resolv.conf" # CAPTURE_RESOLVER
find "$root/tmp" "$root/dev" -mindepth 1 -delete
