"""Measures what memories cost.

  speed     with an empty journal, and with 100,000 memories in it
  recall    hit@3 without memories, and with 1,000 unrelated ones; how often those take a pointer, and how often a
            related one is recalled, alone and among them

A memory's words are a comment from another project, so they are as technical as real ones. A set is described in
scripts/fitting/question_sets.py. The related memories and questions, in related_memories.jsonl, are model-labelled.
State goes to a temporary folder, and no project is changed.
"""

import argparse
import json
import random
import re
import shutil
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from measuring import argument_parser, command, commit_all, milliseconds, p50, request, rows_of, scratch_project

from ridgeline.daemon.hooks.plans import Drift
from ridgeline.daemon.service import Service
from ridgeline.layers.parsing.languages import language_of

_COMMENT = re.compile(r'^\s*(?:#|///?!?|\*|""")\s*([A-Z][\w ,.\'`()-]{40,200})', re.MULTILINE)
_DEFINITION = re.compile(r"^def (\w+)\(", re.MULTILINE)
_RELATED = Path(__file__).with_name("related_memories.jsonl")
_CITING, _EDITED_FILES = 1000, 100


def comments(folder: Path) -> list[str]:
    files = sorted(file for file in folder.rglob("*") if language_of(file.name) and file.is_file())
    return list(dict.fromkeys(text for file in files for text in _COMMENT.findall(file.read_text("utf-8", "replace"))))


def ask(service: Service, root: Path, channel: str, **fields: Any) -> dict[str, Any]:
    return json.loads(request(service, root, channel, **fields))


def load(service: Service, root: Path, texts: Iterable[str]) -> None:
    ask(service, root, "memory", action="import_", lines="\n".join(json.dumps({"text": text}) for text in texts))


def compare(name: str, work: Callable[[Path, int], object], empty: Path, full: Path, rounds: int) -> None:
    """The two take turns, so that the machine's moods touch both alike."""
    pairs = [[milliseconds(lambda r=root, n=n: work(r, n)) for root in (empty, full)] for n in range(rounds)]
    before, after = (p50(side) for side in zip(*pairs, strict=True))
    print(f"{name:28}{before:9.1f} ms {after:9.1f} ms   x{after / before:.2f}")


def repository(source: Path, root: Path) -> Path:
    shutil.copytree(source, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    commit_all(root)
    return root


def speed(service: Service, scratch: Path, arguments: argparse.Namespace) -> None:
    chance = random.Random(0)
    empty, full = (repository(arguments.project, scratch / name) for name in ("empty", "full"))
    said = comments(full)
    # The project's own comments match its questions, which is the slow case.
    texts = (f"{chance.choice(said)} {chance.choice(said)}" for _ in count())
    questions = [" ".join(text.split()[:8]) for text in chance.sample(said, 300)]
    load(service, full, (next(texts) for _ in range(arguments.entries - _CITING)))
    symbols = [
        (file.relative_to(full), name)
        for file in sorted(full.rglob("*.py"))
        for name in _DEFINITION.findall(file.read_text("utf-8", "replace"))
    ]
    cited = chance.sample(symbols, min(_CITING, len(symbols)))
    for path, name in cited:
        service.call("memory", {"root": str(full), "text": next(texts), "cites": [f"{path}#{name}"]})
    for root in (empty, full):
        ask(service, root, "query", action="warm")

    def process(root: Path, *words: str) -> None:
        command(*words, "--root", root, "--no-daemon")

    print(f"{'median':28}{'empty':>12} {arguments.entries:12,}")
    compare("query", lambda root, n: ask(service, root, "query", text=questions[n], sweep=False), empty, full, 300)
    compare("query, whole process", lambda root, n: process(root, "query", questions[n]), empty, full, 7)
    compare("remember", lambda root, _: ask(service, root, "memory", text=next(texts)), empty, full, 40)
    compare("remember, whole process", lambda root, _: process(root, "remember", next(texts)), empty, full, 7)
    for path in list(dict.fromkeys(path for path, _ in cited))[:_EDITED_FILES]:
        text = (full / path).read_text("utf-8", "replace")
        (full / path).write_text(text.replace("    return ", "    pass\n    return "), "utf-8")
    for name in ("night", "night again"):
        began = time.perf_counter()
        summary = ask(service, full, "night")["summary"]
        print(f"{name:28}{time.perf_counter() - began:9.1f} s    {summary}")
    name = ask(service, full, "memory", text="The staging gateway listens on zanzibar")["id"]
    print(f"{'forget':28}{milliseconds(lambda: ask(service, full, 'memory', action='forget', id=name)) / 1000:9.1f} s")
    drift, steps = Drift(), [f"{chance.choice(said)} in {path}" for path, _ in cited[:10]]
    times = [milliseconds(lambda p=path: (drift.plan(steps), drift.edited([str(p)]))) for path, _ in cited]
    print(f"{'drift, plan and edit':28}{p50(times):9.3f} ms")


def recall(service: Service, _scratch: Path, arguments: argparse.Namespace) -> None:
    by_corpus: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for path in arguments.sets:
        for row in rows_of(path):
            by_corpus[row["corpus"]].append(row | {"set": path.stem})
    said = {name: comments(arguments.corpora / name) for name in by_corpus}
    tally: dict[str, Counter[str]] = defaultdict(Counter)
    recalled: dict[str, list[bool]] = {"alone": [], "among the unrelated": []}
    for name, rows in by_corpus.items():
        root, chance = (arguments.corpora / name).resolve(), random.Random(arguments.seed)
        if (root / ".git").exists():
            sys.exit(f"{root} is a repository, in which a journal leaves a mark; use a plain copy")
        others = [texts for other, texts in said.items() if other.partition("-")[0] != name.partition("-")[0]]
        pool = sorted({text for texts in others for text in chance.sample(texts, min(len(texts), 1000))})
        if len(pool) < 1000:
            print(f"{name}: the other corpora have too few comments, so {len(pool)} unrelated memories are used")
        for stage in ("without", "with"):
            if stage == "with":
                recalled["alone"] += _recall_related(service, root, name)
                load(service, root, chance.sample(pool, min(len(pool), 1000)))
            for number, row in enumerate(rows):
                pointers = ask(service, root, "query", text=row["query"], sweep=not number)["pointers"]
                hits = [_is_hit(pointer, row["gold"]) for pointer in pointers]
                shown = any(pointer["vault"] == "memory" for pointer in pointers)
                tally[row["set"]].update({stage: any(hits), f"first {stage}": any(hits[:1]), "shown": shown, "n": 1})
        recalled["among the unrelated"] += _recall_related(service, root, name)
    for company, found in recalled.items():
        print(f"related memories, {company}: recalled for {sum(found)} of {len(found)} questions")
    for name, counts in tally.items():
        share = {key: value / (counts["n"] / 2) for key, value in counts.items()}
        print(
            f"{name} ({counts['n'] // 2}): hit@3 {share['without']:.3f} -> {share['with']:.3f}, "
            f"hit@1 {share['first without']:.3f} -> {share['first with']:.3f}, "
            f"a memory in {share['shown']:.1%} of the answers"
        )


def _recall_related(service: Service, root: Path, corpus: str) -> list[bool]:
    """Stores a corpus's related memories, which cite no code, says whether each is found, and forgets them."""
    rows = [row for row in rows_of(_RELATED) if row["corpus"] == corpus]
    ids = [ask(service, root, "memory", text=row["memory"])["id"] for row in rows]
    answers = [ask(service, root, "query", text=row["query"], sweep=False)["pointers"] for row in rows]
    for name in ids:
        ask(service, root, "memory", action="forget", id=name)
    return [any(each["path"] == name for each in pointers) for name, pointers in zip(ids, answers, strict=True)]


def _is_hit(pointer: dict[str, Any], gold: list[dict[str, Any]]) -> bool:
    places = (each for each in gold if each["path"] == pointer["path"])
    return any(g["start"] is None or (pointer["start"] <= g["end"] and g["start"] <= pointer["end"]) for g in places)


def main() -> None:
    parser = argument_parser(__doc__)
    parts = parser.add_subparsers(required=True)
    timing, ranking = parts.add_parser("speed"), parts.add_parser("recall")
    timing.add_argument("project", type=Path, help="a Python project, such as django-3.1")
    timing.add_argument("--entries", type=int, default=100_000)
    timing.set_defaults(run=speed)
    ranking.add_argument("corpora", type=Path, help="a folder that holds one folder for each corpus")
    ranking.add_argument("sets", type=Path, nargs="+")
    ranking.add_argument("--seed", type=int, default=0, help="chooses the unrelated memories")
    ranking.set_defaults(run=recall)
    arguments = parser.parse_args()
    with scratch_project(None) as scratch, closing(Service()) as service:
        arguments.run(service, scratch, arguments)


if __name__ == "__main__":
    main()
