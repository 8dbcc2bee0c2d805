# shellcheck shell=bash
# The README's commands, with root and without, and a sample of each suite of tests.
# shellcheck source=tests/fresh/common.sh
source /srv/trials/common.sh
cd /srv/checkout || exit

(
    serve scripts/run
    eval "$(sudo build/hutch env)"
    [[ $(build/hutch run -- python3 -c 'print(6*7)') == 42 ]]
)
scripts/run doctor

# The tests would take minutes to make the same layer again.
sudo mkdir build/test-base
sudo mv /var/lib/hutch/layers build/test-base

sudo scripts/test unit
sudo scripts/test js tests/js/main-job.test.js
# Between them, these use each tool that the suite installs.
sample='test_main_job or test_install or completion or nginx'
sudo scripts/test python -k "$sample or go_to_the_bucket or registry_with_tls or gvisor_runs_it"
