"""One set of tests that every profile must pass unchanged.

Each world_NAME.py has a context manager `enter`, which yields a `World`. The tests branch only on
what /v1/profiles says. They need bash, coreutils and python3 in the sandbox, dial nothing, and do
not take the processes, the ports or /tmp to be the sandbox's alone.
"""
