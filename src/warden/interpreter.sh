#!/bin/sh
# The recipe for the code interpreter's layer. The warden runs it as root, on a copy of the base layer.
# Lines that start with "I: " are shown to the operator as progress.
set -eu
root=$1

# Nothing that comes from PyPI runs as root or with a network: wheels are only unpacked.
echo "I: installing Python packages..."
cp "$root/etc/hosts" "$root/etc/resolv.conf" "$root/tmp"
cat /etc/hosts >"$root/etc/hosts" || true
cat /etc/resolv.conf >"$root/etc/resolv.conf" || true
host_bundle=${PIP_CERT:-${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}}
cat "$root/etc/ssl/certs/ca-certificates.crt" "$host_bundle" >"$root/tmp/ca.crt" || true
chroot "$root" env PIP_CERT=/tmp/ca.crt REQUESTS_CA_BUNDLE=/tmp/ca.crt HOME=/tmp TMPDIR=/tmp \
    pip install --no-cache-dir --only-binary :all: --retries 3 --timeout 30 --progress-bar off \
    --root-user-action ignore --disable-pip-version-check \
    'ipython>=8,<10' 'matplotlib>=3.9,<4' 'numpy>=2,<3' 'openpyxl>=3.1,<4' 'pandas>=2.2,<3' \
    'pillow>=11' 'scikit-learn>=1.5,<2' 'scipy>=1.14,<2' 'seaborn>=0.13,<1'
cat "$root/tmp/hosts" >"$root/etc/hosts"
cat "$root/tmp/resolv.conf" >"$root/etc/resolv.conf"

echo "I: checking them, and indexing the fonts..."
unshare --net setpriv --no-new-privs chroot --userspec=65534:65534 "$root" env -i HOME=/tmp/home \
    /usr/bin/python3 -B -c 'import IPython, matplotlib.pyplot, openpyxl, PIL, seaborn, sklearn'
# By full paths, since a wheel may have put programs of these names in /usr/local/bin.
for home in /root /home/user; do
    mkdir -p "$root$home/.cache/matplotlib"
    chroot "$root" /usr/bin/find /tmp/home/.cache/matplotlib -maxdepth 1 -type f -name '*.json' \
        -exec /usr/bin/install -m 644 -t "$home/.cache/matplotlib" {} +
done
chown -R 1000:1000 "$root/home/user/.cache"

find "$root/usr/local" -type d -exec chown 1000:1000 {} +
find "$root/tmp" "$root/dev" -mindepth 1 -delete
