# shellcheck shell=bash
# The README's commands, with root and without.
# shellcheck source=tests/fresh/common.sh
source /srv/trials/common.sh
cd /srv/checkout || exit

(
    serve scripts/run
    eval "$(sudo build/hutch env)"
    [[ $(build/hutch run -- python3 -c 'print(6*7)') == 42 ]]
)
scripts/run doctor
sudo scripts/test
