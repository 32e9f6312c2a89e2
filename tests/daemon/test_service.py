"""The service: what it says of a bad request, and that closing one project or vault holds up no other."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.trees import write

HUNG_SECONDS = 30


@contextmanager
def stuck_closing(monkeypatch, target, lock, start_closing):
    """Holds `target.close` open during the block. Yields threads, and an event for a thread that waits on `lock`."""
    entered, released, waiting = threading.Event(), threading.Event(), threading.Event()
    real_close, real_wait = target.close, lock.wait

    def close():
        entered.set()
        released.wait()
        real_close()

    def wait(timeout=None):
        waiting.set()
        return real_wait(timeout)

    monkeypatch.setattr(target, "close", close)
    monkeypatch.setattr(lock, "wait", wait)
    with ThreadPoolExecutor(3) as threads:
        closing = threads.submit(start_closing)
        try:
            assert entered.wait(HUNG_SECONDS)
            yield threads, waiting
        finally:
            released.set()
        closing.result()


def finds(service, root):
    return "auth.py" in service.call("query", {"root": str(root), "text": "rotate_token"}).output


@pytest.mark.parametrize("stuck", ["project", "idle vault", "replaced vault"])
def test_closing_delays_only_those_who_reopen_the_same_folder(resident, tmp_path, monkeypatch, stuck):
    root, other = (write(tmp_path / name, {"auth.py": "def rotate_token():\n    pass\n"}) for name in "ab")
    assert finds(resident, root)
    if stuck == "project":
        target, lock = resident.project(root), resident._lock
    else:
        target, lock = resident.pool.refresher(root), resident.pool._lock

    def start_closing():
        if stuck == "replaced vault":
            monkeypatch.setattr(target.vault, "is_intact", lambda: False)
            resident.pool.refresher(root)
        else:
            assert resident.unload_idle(0)

    with stuck_closing(monkeypatch, target, lock, start_closing) as (threads, waiting):
        assert threads.submit(finds, resident, other).result(HUNG_SECONDS)
        others_refresher = resident.pool.refresher(other)
        reopening = threads.submit(finds, resident, root)
        assert waiting.wait(HUNG_SECONDS)
        assert not reopening.done()
    assert reopening.result()
    assert target not in (resident.project(root), resident.pool.refresher(root))
    assert resident.pool.refresher(other) is others_refresher


@pytest.mark.parametrize(
    ("channel", "fields", "error"),
    [
        ("read", {"targets": []}, "targets: none was given; give at least one"),
        ("read", {"targets": ["a"] * 21}, "targets: more than 20 were given; give fewer"),
        ("read", {"targets": ["a", ""]}, "targets: an empty text was given; give a value"),
        ("fold", {"path": "a" * 5000}, "path: the limit is 4,096 characters; shorten it"),
        ("query", {"text": "a", "budget": 1}, "budget: should be greater than or equal to 256"),
    ],
)
def test_a_bad_field_is_named_in_plain_words(service, tmp_path, channel, fields, error):
    outcome = service.call(channel, {"root": str(tmp_path), **fields})
    assert (outcome.code, outcome.error) == (2, error)
