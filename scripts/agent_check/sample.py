"""The small project that the agents work on."""

RETRY = '''\
"""Calls that are tried again."""

import time


def backoff_delay(attempt):
    """The seconds to wait before a failed upload is retried."""
    return min(2**attempt, 60)


def retry_upload(send, attempts=5):
    """Sends until it succeeds."""
    for attempt in range(attempts):
        if send():
            return True
        time.sleep(backoff_delay(attempt))
    return False
'''
DELAY_LINE = "    return min(2**attempt, 60)"
DELAY_LINES, UPLOAD_LINES = (6, 8), (11, 17)
QUESTION = "How long is the backoff delay before a failed upload is retried?"


def _tariffs(count: int) -> str:
    """A module of 23 lines for each function. Only the bodies say `surcharge`, so a ridge does not."""
    functions = []
    for zone in range(count):
        body = "".join(f"    total += weight * {band}  # surcharge {zone}.{band}\n" for band in range(18))
        functions.append(f"def tariff_{zone}(weight):\n    total = 0\n{body}    return total\n\n\n")
    return "".join(functions)


FILES = {
    "retry.py": RETRY,
    "tariffs.py": _tariffs(16),
    "all_tariffs.py": _tariffs(200),
    "zones.py": "".join(f"def zone_{number}():\n    return {number}\n\n\n" for number in range(600)),
    "passes.py": 'print("4 passed")\n',
    "fails.py": 'print("AssertionError: waited too long")\nraise SystemExit(7)\n',
    "fails_at_length.py": 'print("one more line\\n" * 12000 + "ValueError: the last line")\nraise SystemExit(1)\n',
}
