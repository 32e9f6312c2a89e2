"""Says where the processor time of a first index goes: by stage, and by the role of the files, in their order.

It all runs in this one process, on a temporary index.
"""

import gc
import pickle
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from measuring import argument_parser

from ridgeline.layers.indexing import extract, reindex
from ridgeline.layers.indexing.vault import Vault
from ridgeline.layers.indexing.workers import Workers
from ridgeline.layers.parsing import code, documents
from ridgeline.layers.perimeter import release
from ridgeline.layers.redaction import redact
from ridgeline.vaults.index import segments
from ridgeline.vaults.index.schema import FileRecord, Role
from ridgeline.vaults.index.writer import IndexWriter

STAGES = {
    "reading files": [(extract.Job, "read")],
    "detecting encodings": [(documents, "decode")],
    "redaction and injections": [(redact, "redact_source"), (release, "injections_in_file")],
    "tree-sitter": [(code, "parse_with_recovery"), (code, "find_matches")],
    "outlines": [(extract, "release")],
    "terms": [(extract, "term_text")],
    "uses, for impact": [(extract, "pack_uses")],
    "chunks and fixed signals": [(extract, "run_in_step")],
    "pickling": [(pickle, "dumps"), (pickle, "loads")],
    "inverting terms": [(segments, "_invert")],
    "FTS5, rows and merging": [(IndexWriter, "store"), (IndexWriter, "compact"), (IndexWriter, "checkpoint")],
}
"""The functions of each stage. Their time leaves out that of any stage that they call."""

by_stage: Counter[str] = Counter()
by_role: Counter[Role] = Counter()


def clocked(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        began = time.thread_time() - by_stage.total()
        result = function(*arguments, **options)
        own = time.thread_time() - by_stage.total() - began
        by_stage[stage] += own
        return result

    return run


class InThisProcess(Workers):
    def run(self, task: Callable[..., Any], items: list[Any]) -> list[FileRecord]:
        began = time.thread_time()
        records = pickle.loads(pickle.dumps(extract.run_in_step(task, items, True)))
        by_role[reindex.likely_role(records[0].path)] += time.thread_time() - began
        return records

    def run_batches(self, task: Callable[..., Any], batches: list[list[Any]]) -> Any:
        return (self.run(task, batch) for batch in batches)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("every", type=int, nargs="?", default=1, help="read one file in so many, and scale the times")
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # as in a parser process
    for stage, functions in STAGES.items():
        for owner, name in functions:
            setattr(owner, name, clocked(stage, getattr(owner, name)))
    with tempfile.TemporaryDirectory() as scratch, closing(IndexWriter(Path(scratch, "index.db"))) as writer:
        vault = Vault(arguments.folder.resolve(), Path(scratch, "index.db"), InThisProcess())
        files = list(vault.perimeter.scan(force=True).admitted.values())[:: arguments.every]
        began = time.thread_time()
        reindex.Reindexer(vault.root, writer, vault.reader, InThisProcess()).update(vault.perimeter, files, {})
        writer.compact()
        writer.checkpoint()
        total = time.thread_time() - began
    by_stage["the rest"] = total - by_stage.total()
    print(f"{total * arguments.every:.1f} s")
    for stage, seconds in by_stage.most_common():
        print(f"{stage:28}{seconds / total:4.0%}")
    print("parsing, by role:", *(f"{role.name.lower()} {each / by_role.total():.0%}" for role, each in by_role.items()))


if __name__ == "__main__":
    main()
