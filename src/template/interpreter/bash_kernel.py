"""The bash kernel: a shell that is sent commands, and reports on each as it comes to prompt.

It is interactive, since only such a shell abandons a whole script at SIGINT and lives on. Its own
standard error is /dev/null, to lose the prompts; a run gets the real one back.
"""

from shlex import quote

# Far above the descriptors that scripts choose.
SCRIPT, EVENTS, STDERR = 250, 251, 252

LAUNCH = f"""
requests=$1 events=$2
exec <&$requests {EVENTS}>&$events {STDERR}>&2 2>/dev/null {{requests}}<&- {{events}}>&-
exec /bin/bash --norc --noediting +H +o history -i
"""
COMMAND = ["/bin/bash", "-c", LAUNCH, "bash"]

PRELUDE = rf"""
unset HISTFILE
__hutch_start() {{
    __hutch_running=1 __hutch_status=
    builtin echo '{{"type":"started"}}' >&{EVENTS}
}}
__hutch_finish() {{
    local status=${{__hutch_status:-$?}}
    set +e
    [[ ${{__hutch_running-}} ]] || return 0
    if ((status)); then
        builtin printf '{{"type":"error","name":"ExitStatus","value":"%d","traceback":"%s"}}\n' \
            "$status" "the script ended with exit status $status"
    fi
    __hutch_running=
    builtin echo '{{"type":"finished"}}'
}} >&{EVENTS}
readonly PROMPT_COMMAND=__hutch_finish

# Under `set -e` a failure ends the run, where it would have ended the shell.
set -E
trap '{{ __hutch_failed=$?; if [[ $- == *e* && $BASHPID == "$$" ]]; then
    set +e; __hutch_status=$__hutch_failed; trap - INT; kill -INT $$; fi; }} 2>/dev/null' ERR
"""


def request(code: str, variables: dict[str, str]) -> str:
    assignments = "".join(f"{name}={quote(value)} " for name, value in variables.items())
    streams = f"{SCRIPT}<<<{quote(code)} </dev/null 2>&{STDERR}"
    return f"__hutch_start; {assignments}. /dev/fd/{SCRIPT} {streams}\n"
