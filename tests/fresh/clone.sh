# shellcheck shell=bash
# Installs from a clone as docs/install.md says, and works with the clone gone. It leaves a package.
# shellcheck source=tests/fresh/common.sh
source /srv/trials/common.sh
sudo apt-get -qq update
sudo apt-get -qq install --no-install-recommends git

git clone --quiet file:///srv/hutch.git
cd hutch || exit
sudo scripts/run --version
sudo cmake --install build
sudo scripts/package /srv
cd ..
sudo rm -r hutch /srv/checkout /srv/hutch.git

serve hutch serve
main_job
