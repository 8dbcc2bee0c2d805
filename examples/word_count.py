"""An E2B program: counts words in a sandbox, and then tries a change in a fork of it.

pip install e2b
eval "$(hutch env)"
python3 word_count.py
"""

from e2b import Sandbox

COUNT = "tr ' ' '\\n' <words.txt | sort | uniq -c | sort -rn | head -n 1"


def commonest_word(sandbox: Sandbox) -> str:
    count, word = sandbox.commands.run(COUNT).stdout.split()
    return f"{word} ({count})"


with Sandbox.create(allow_internet_access=False) as original:
    original.files.write("words.txt", "hay carrot hay clover")

    (fork,) = original.fork(count=1)
    if isinstance(fork, Exception):
        raise fork
    with fork:
        fork.commands.run("sed -i s/hay/carrot/g words.txt")
        print("in the fork:", commonest_word(fork))

    print("in the original:", commonest_word(original))
