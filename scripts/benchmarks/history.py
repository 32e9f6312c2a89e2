"""Times the vault `history` on a generated repository, beside `git log --grep`.

Each commit edits one to three of 2,000 files. Its message has 6 words in the title and 40 in the body, drawn from
20,000 made-up words by Zipf's law.
"""

import itertools
import random
import resource
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from measuring import argument_parser, ask, git, milliseconds, request, scratch_project, spread

from ridgeline.clients.transport import ServiceClient
from ridgeline.vaults.index.messages import HISTORY_FILE
from ridgeline.vaults.state import index_folder, state_home

FILES, WORDS, QUESTIONS = 2000, 20_000, 30


def import_stream(count: int, words: list[str], chance: random.Random) -> Iterator[str]:
    """The commits, as `git fast-import` takes them."""
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(count):
        drawn = chance.choices(words, cum_weights=weights, k=46)
        message = f"{' '.join(drawn[:6])}\n\n{' '.join(drawn[6:])}\n"
        yield f"commit refs/heads/main\ncommitter Bench <bench@example.invalid> {10**9 + 600 * number} +0000\n"
        yield f"data {len(message)}\n{message}"
        for file in chance.sample(range(FILES), chance.randint(1, 3)):
            text = f"def {words[file]}():\n    return {number}\n"
            yield f"M 644 inline part{file % 40}/{words[file]}.py\ndata {len(text)}\n{text}"


def measure(client: ServiceClient, root: Path, words: list[str], chance: random.Random) -> None:
    def search(text: str) -> None:
        reply = request(client, root, "query", text=text, vaults=["history"])
        assert '"vault":"history"' in reply, reply

    questions = [" ".join(chance.sample(words[:FILES], 2)) for _ in range(QUESTIONS)]
    ordinary = [partial(ask, client, root, text) for text in questions]
    for question in ordinary:
        question()
    print("an ordinary question, before:", spread(list(map(milliseconds, ordinary))))
    print(f"the first why question: {milliseconds(partial(ask, client, root, f'why was {words[50]} removed')):,.0f} ms")
    print(f"the rest of the index: {milliseconds(partial(search, words[50])):,.0f} ms")
    size = (index_folder(state_home(), root) / HISTORY_FILE).stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"the index: {size / 1e6:.0f} MB; the process at most {peak / 1e3:.0f} MB")
    print("an ordinary question, after:", spread(list(map(milliseconds, ordinary))))
    print("--vault history:", spread([milliseconds(partial(search, text)) for text in questions]))
    greps = [[f"--grep={word}" for word in text.split()] for text in questions[:5]]
    print("git log --grep:", spread([milliseconds(partial(git, root, "log", "-i", *each)) for each in greps]))
    git(root, "commit", "--allow-empty", "-m", "a walrus")
    print(f"after a commit: {milliseconds(partial(search, 'walrus')):,.0f} ms")
    git(root, "rebase", "--force-rebase", "HEAD~20")
    print(f"after rebasing 20 commits: {milliseconds(partial(search, 'walrus')):,.0f} ms")
    why = partial(request, client, root, "read", action="why", target=f"part7/{words[7]}.py#{words[7]}")
    print(f"why: {milliseconds(why):,.0f} ms")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("commits", type=int, nargs="?", default=100_000, help="default: 100,000")
    count, chance = parser.parse_args().commits, random.Random(1)
    words = ["".join(chance.choices("bcdfghjklmnprtvz", k=7)) for _ in range(WORDS)]
    with scratch_project(None) as root:
        git(root, "init", "-b", "main")
        with subprocess.Popen(
            ["git", "fast-import", "--quiet"], cwd=root, stdin=subprocess.PIPE, text=True
        ) as importer:
            assert importer.stdin
            importer.stdin.writelines(import_stream(count, words, chance))
        git(root, "reset", "--hard")
        with closing(ServiceClient(daemon=False)) as client:
            measure(client, root, words, chance)


if __name__ == "__main__":
    main()
