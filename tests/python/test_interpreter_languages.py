"""What code can do in each of the interpreter's languages."""

import pytest
from interpreter_fixtures import printed, run

pytest_plugins = ["interpreter_fixtures"]


def test_python_keeps_its_state_and_counts_its_runs(notebook):
    first = run(notebook, "x = 20")
    second = run(notebook, "x += 1; x * 2")
    assert (first.results, second.text, second.logs.stdout) == ([], "42", [])
    assert second.execution_count == first.execution_count + 1
    assert run(notebook, "'quoted'").text == "quoted"


def test_python_is_ipython(notebook):
    assert printed(notebook, "who = 'me'\n!echo {who} $(whoami) $(pwd)") == "me user /home/user\n"
    assert run(notebook, "lines = !seq 3\nlines").results[0].json == ["1", "2", "3"]
    assert "Wall time" in printed(notebook, "%time 1 + 1")
    assert printed(notebook, "%%bash\necho cell") == "cell\n"
    assert "Return the number of items" in run(notebook, "len?").results[0].text
    assert run(notebook, "import asyncio\nawait asyncio.sleep(0, 7)").text == "7"
    assert run(notebook, "asyncio.run(asyncio.sleep(0, 8))").text == "8"


def test_python_output_includes_that_of_subprocesses_and_c(notebook):
    code = """
        import ctypes, os, sys
        print("python")
        os.system("echo child; echo oops >/dev/stderr")
        ctypes.CDLL(None).printf(b"C, with no newline");
    """
    logs = run(notebook, code).logs
    assert "".join(logs.stdout) == "python\nchild\nC, with no newline"
    assert "".join(logs.stderr) == "oops\n"


def test_python_imports_the_users_modules_whatever_their_names(notebook):
    notebook.files.write("/home/user/results.py", "mine = True")
    assert run(notebook, "import results; results.mine").text == "True"


def test_python_can_use_a_pool_of_processes(notebook):
    code = """
        import multiprocessing
        def square(n): return n * n
        with multiprocessing.Pool(2) as pool: squares = pool.map(square, range(4))
        squares
    """
    assert run(notebook, code).text == "[0, 1, 4, 9]"


def test_python_recovers_from_a_closed_stdout(notebook):
    notebook.run_code("import sys; sys.stdout.close()")
    assert printed(notebook, "print('open')") == "open\n"


def test_python_errors_have_a_plain_traceback(notebook):
    execution = notebook.run_code("def divide(n):\n    return 1 / n\nprint('before')\ndivide(0)")
    error = execution.error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "return 1 / n" in error.traceback and "\x1b" not in error.traceback
    assert (execution.logs.stdout, execution.logs.stderr) == (["before\n"], [])


@pytest.mark.parametrize(
    ("language", "code", "name", "value"),
    [
        ("python", "def (", "SyntaxError", "invalid syntax"),
        ("python", "%nonesuch", "UsageError", "nonesuch"),
        ("python", "input()", "EOFError", "EOF"),
        ("python", "raise SystemExit(3)", "SystemExit", "3"),
        ("js", "let (", "SyntaxError", "Unexpected"),
        ("js", "await Promise.reject(new RangeError('far'))", "RangeError", "far"),
        ("js", "throw 'a string'", "Error", "a string"),
        ("bash", "(exit 3)", "ExitStatus", "3"),
        ("bash", "echo 'unclosed", "ExitStatus", "2"),
        ("bash", "read line", "ExitStatus", "1"),
    ],
)
def test_a_failure_is_an_error_and_the_kernel_lives_on(notebook, language, code, name, value):
    failed = notebook.run_code(code, language)
    assert failed.error.name == name and value in failed.error.value
    assert run(notebook, "", language).execution_count == failed.execution_count + 1


def test_javascript_keeps_declarations_and_allows_them_again(notebook):
    run(notebook, "let a = 1; const b = 2; function sum() { return a + b }", "javascript")
    assert run(notebook, "sum()", "js").text == "3"
    assert (
        run(notebook, "let a = 10; const b = await Promise.resolve(20); a + b", "js").text == "30"
    )
    assert run(notebook, "(async () => 2n ** 64n)()", "js").text == f"{2**64}n"


def test_javascript_loads_modules_from_its_directory(notebook):
    notebook.files.write("/home/user/old.js", "exports.n = 1")
    notebook.files.write("/home/user/new.mjs", "export default 2; export const three = 3")
    code = """
        import two, { three as third } from "./new.mjs"
        import * as os from "node:os"
        const { three } = await import("./new.mjs");
        [require("./old.js").n, two, third, three, os.userInfo().username, `import x from "y"`]
    """
    assert run(notebook, code, "js").results[0].json == [1, 2, 3, 3, "user", 'import x from "y"']


def test_javascript_errors_name_the_users_frames_only(notebook):
    error = notebook.run_code("function inner() { null.x }\ninner()", "js").error
    assert error.name == "TypeError"
    assert "at inner (cell-" in error.traceback and "node:" not in error.traceback


def test_javascript_outlives_an_error_in_a_callback(notebook):
    code = "setTimeout(() => { throw Error('late') }); await new Promise(r => setTimeout(r, 20))"
    assert "late" in "".join(run(notebook, code, "js").logs.stderr)


def test_javascript_keeps_nothing_for_each_line_that_it_prints(notebook):
    code = """
        require("v8").setFlagsFromString("--expose-gc")
        const used = () => (require("vm").runInNewContext("gc()"), process.memoryUsage().heapUsed)
        const atFirst = used()
        for (let i = 0; i < 50_000; i++) console.log()
        const grown = used() - atFirst
        await new Promise((written) => process.stdout.write("", written))
        grown
    """
    assert int(run(notebook, code, "js").text) < 1_000_000


def test_bash_keeps_its_directory_variables_and_functions(notebook):
    run(notebook, 'cd /tmp; name="it\'s!"\nshow() {\n\techo "$name $PWD"\n}', "bash")
    logs = run(notebook, "show; echo warning >&2; cat <<END\nhere\nEND", "bash").logs
    assert ("".join(logs.stdout), "".join(logs.stderr)) == ("it's! /tmp\nhere\n", "warning\n")


def test_bash_under_errexit_ends_the_run_and_not_the_shell(notebook):
    code = "set -euo pipefail; kept=yes; false || echo on; f() { (exit 7); echo no; }; f; echo no"
    failed = notebook.run_code(code, "bash")
    assert (failed.error.value, "".join(failed.logs.stdout)) == ("7", "on\n")
    assert printed(notebook, "set +u; false; echo $kept", "bash") == "yes\n"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; print(os.getenv('GREETING'), os.getenv('EXTRA', 'unset'))"),
        ("js", "console.log(process.env.GREETING, process.env.EXTRA ?? 'unset')"),
        ("bash", "sh -c 'echo \"$GREETING ${EXTRA-unset}\"'"),
    ],
)
def test_variables_last_for_one_run(notebook, language, code):
    envs = {"GREETING": "hi", "EXTRA": "a 'b'\n$c"}
    assert printed(notebook, code, language, envs=envs) == "hi a 'b'\n$c\n"
    assert printed(notebook, code, language) == "hello unset\n"


@pytest.mark.parametrize(
    ("language", "code"),
    [("python", "print('{}')"), ("js", "console.log('{}')"), ("bash", "echo '{}'")],
)
def test_long_code_and_output_keep_their_characters_whole(notebook, language, code):
    text = "é€😀\u2028" * 30_000
    assert printed(notebook, code.format(text), language) == text + "\n"


def test_bytes_that_are_not_text_are_replaced(notebook):
    assert printed(notebook, r"printf 'a\xffb\xe2\x82'", "bash") == "a\ufffdb\ufffd"


def test_javascript_refuses_to_import_what_a_module_lacks(notebook):
    error = notebook.run_code("import { nope } from 'node:fs'", "js").error
    assert (error.name, "nope" in error.value) == ("SyntaxError", True)


def test_a_very_deep_javascript_value_has_only_its_text(notebook):
    code = "var deep = {}; for (let i = 0; i < 1100; i++) deep = { next: deep }; deep"
    (result,) = run(notebook, code, "js").results
    assert result.json is None and "next" in result.text


def test_bash_under_errexit_stops_though_it_traps_interrupts(notebook):
    context = notebook.create_code_context(language="bash")
    run(notebook, "trap 'echo interrupted' INT", context=context)
    execution = notebook.run_code("set -e; false; echo went on", context=context)
    assert (execution.error.name, execution.logs.stdout) == ("ExitStatus", [])
