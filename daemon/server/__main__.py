"""The daemon's entry point. It detaches from its parent and says on stdout whether it is serving."""

import os
import sys


def _ready() -> None:
    os.write(1, b"ready\n")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _main() -> int:
    if os.fork():
        return 0
    try:
        from .process import run_daemon

        run_daemon(_ready)
    except Exception as error:
        print(str(error) or repr(error), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    code = _main()
    sys.stderr.flush()
    os._exit(code)  # a thread that is still at work must not keep the process
