"""Orders the crystals of a thread. It reads their paths alone, so that ranking needs no disk."""

import re
from collections import defaultdict

from .corpus import Corpus, File, Positions, Scores

FOLDER = "crystals"

_PATH = re.compile(rf"({FOLDER}/[^/]+/)[^/]+\.md", re.IGNORECASE)
_STAMP = re.compile(
    r"(?<!\d)(20\d\d)-?([01]\d)-?([0-3]\d)(?:[Tt_ -]?([0-2]\d)[-:.h]?([0-5]\d)(?:[-:.m]?([0-5]\d))?)?(?!\d)"
)
_RELEVANT_SHARE = 0.5
_STEP = 0.001


def stamp_of(path: str) -> str:
    """The time in a crystal's file name as fourteen digits, or nothing."""
    found = _STAMP.findall(path.rpartition("/")[2])
    return "".join(found[-1]).ljust(14, "0") if found else ""


def newest_first(corpus: Corpus, positions: Positions, scores: Scores, coverage: Scores) -> Scores:
    """Lifts each crystal above its thread's older ones, if it holds at least half as much of the query as they do.

    The arrays run in step, one entry a candidate. What only an older crystal says is still found first.
    """
    threads: dict[tuple[str, str], dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, number in enumerate(corpus.file_of.take(positions).tolist()):
        file = corpus.files[number]
        if file.path.lower().startswith(FOLDER) and (thread := _thread_of(file.path)):
            threads[file.source.name, thread][stamp_of(file.path), file.path].append(at)
    for crystals in threads.values():
        scores, older = scores.copy(), []
        for _, chunks in sorted(crystals.items()):
            best = max(chunks, key=lambda at: (round(coverage[at], 5), scores[at]))
            rivals = [scores[at] + _STEP for at in older if coverage[best] >= _RELEVANT_SHARE * coverage[at]]
            scores[best] = max([scores[best], *rivals])
            older += chunks
    return scores


def is_superseded(file: File) -> bool:
    """Whether this is a crystal, and its thread has a newer one."""
    if not (thread := _thread_of(file.path)):
        return False
    stamp = stamp_of(file.path)
    return any(path.startswith(thread) and _thread_of(path) and stamp_of(path) > stamp for path in file.source.files)


def _thread_of(path: str) -> str:
    """The folder of a crystal's thread; empty for any other file."""
    match = _PATH.fullmatch(path)
    return match[1] if match and stamp_of(path) else ""
