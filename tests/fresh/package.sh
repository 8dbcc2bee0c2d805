# shellcheck shell=bash
# Installs the package with no more than it depends on, works, upgrades and purges it.
# shellcheck source=tests/fresh/common.sh
source /srv/trials/common.sh
rm -rf /srv/checkout /srv/hutch.git
install=(sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends)
profile=/etc/apparmor.d/usr.libexec.hutch.hutch-warden

sudo apt-get -qq update
"${install[@]}" /srv/hutch_*.deb
[[ -L /etc/systemd/system/multi-user.target.wants/hutch.service ]]
hutch doctor
(
    serve hutch serve
    main_job

    # The server goes on with programs whose files have been replaced.
    "${install[@]}" apparmor
    "${install[@]}" --reinstall /srv/hutch_*.deb
    [[ $(hutch run echo still) == still && $(hutch js -e 'return 1') == 1 ]]
)

# Only AppArmor 4 can read the profile.
if [[ $(sudo apparmor_parser --version) == *'version 3.'* ]]; then
    [[ ! -e $profile ]]
else
    sudo apparmor_parser --skip-kernel-load --skip-cache "$profile"
fi

sudo apt-get -qq purge hutch | tee purged
grep '/var/lib/hutch is kept' purged
sudo test -s /var/lib/hutch/data/master.key
[[ ! -e /usr/libexec/hutch && ! -e $profile && ! -L /etc/systemd/system/multi-user.target.wants/hutch.service ]]
