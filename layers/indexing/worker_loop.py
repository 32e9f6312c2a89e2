"""What a worker process does: answer requests from its parent until the parent goes."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator
from typing import Any


def serve() -> None:
    """Reads pickled requests from stdin and writes the results to stdout, until stdin closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's business, and must not look like a crash
    gc.set_threshold(100_000)  # parsing makes many objects and no cycles
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not garble a reply
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        task, items, structure = request or (None, [], False)
        replies.write(pickle.dumps(run_in_step(task, items, structure) if task else []))
        replies.flush()


def run_in_step(task: Callable[[Any, bool], Any], items: list[Any], structure: bool) -> list[Any]:
    """The task's result for each item. A generator is taken to its next `yield` for all items before any goes on.

    One stage's code and tables then stay in the processor's caches, which saves a fifth of the time on small files.
    """
    results = [task(item, structure) for item in items]
    while running := [(at, each) for at, each in enumerate(results) if isinstance(each, Generator)]:
        for at, stages in running:
            try:
                next(stages)
            except StopIteration as end:
                results[at] = end.value
    return results


def _exit_with_parent(parent: int) -> None:
    """Ends this process when its parent has gone. A worker that is stuck in a parser never sees its input close."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
