"""What a worker process does: answer requests from its parent until the parent goes."""

import gc
import os
import pickle
import signal
import sys
import threading
import time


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
        replies.write(pickle.dumps([task(item, structure) for item in items if task]))
        replies.flush()


def _exit_with_parent(parent: int) -> None:
    """Ends this process when its parent has gone. A worker that is stuck in a parser never sees its input close."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
