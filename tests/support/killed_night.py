"""Runs a night again and again, with SIGKILL at its first write, then at its second, and keeps what each leaves."""

import itertools
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import apsw

from ridgeline.daemon.memory import consolidating
from ridgeline.daemon.service import Service
from support.remembering import Checkout

_WRITES = re.compile(r"\s*(INSERT|UPDATE|DELETE|COMMIT|RELEASE|VACUUM)")


def night(root, now, fatal):
    counter, replace = itertools.count(), os.replace

    def write():
        if next(counter) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(db):
        def trace(event):
            writing = db.txn_state() == apsw.SQLITE_TXN_WRITE or "VACUUM" in event["sql"]
            if writing and _WRITES.match(event["sql"]) and not event["trigger"]:
                write()

        db.trace_v2(apsw.SQLITE_TRACE_STMT, trace)

    apsw.connection_hooks.append(watch)
    os.replace = lambda *paths: (write(), replace(*paths))
    consolidating.night_blocker = lambda *_: ""  # it only reads, and takes most of the time
    os.fsync = lambda _: None  # a kill is no power cut
    return Checkout(Service(), root, lambda: now).send("night").code


def main(root, folder, saved, kept, now):
    for fatal in itertools.count():
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)
        if not (child := os.fork()):
            os._exit(night(Path(root), float(now), fatal))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        shutil.copytree(folder, Path(kept, f"{fatal:03}"))
        if code != -signal.SIGKILL:
            return code
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
