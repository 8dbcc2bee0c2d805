# shellcheck shell=bash
# What the trials share. Each runs as an ordinary user who has sudo.

# serve COMMAND...
# Runs a server as root, until the trial ends, and waits until it says that it is ready.
serve() {
    # shellcheck disable=SC2024 # the log is the user's
    sudo "$@" >~/server.log 2>&1 &
    server=$!
    trap stop_serving EXIT
    set +x
    until grep -qs 'ready at' ~/server.log; do
        [[ -e /proc/$server ]]
        sleep 0.5
    done
    set -x
}

stop_serving() {
    sudo sh -c "kill $server" && wait "$server"
    cat ~/server.log
}

# Uploads a project, tests it and downloads its result, with the hutch on PATH.
main_job() {
    local id
    eval "$(sudo hutch env)"
    mkdir project
    echo 'def square(n): return n * n' >project/square.py
    cat >project/test_square.py <<'END'
import unittest, square
class Square(unittest.TestCase):
    def test_it(self): self.assertEqual(square.square(7), 49)
END
    id=$(hutch create)
    hutch cp project "$id":/work
    hutch exec -w /work/project "$id" sh -c 'python3 -m unittest 2>report'
    hutch cp "$id":/work/project/report report
    hutch rm "$id"
    grep 'Ran 1 test' report
    [[ $(hutch js -e 'return 6 * 7') == 42 ]]
}
