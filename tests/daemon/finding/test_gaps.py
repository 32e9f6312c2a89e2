"""Seals in answers: the flag, and what a broken seal keeps out."""

import os

import pytest

from ridgeline.layers.seals.manifest import MANIFEST
from support.guarding import Guarded
from support.trees import repository, write

RULES = "def refund_limit():\n    return 100\n"
FILES = {"shop/rules.py": RULES, "shop/cart.py": "def checkout():\n    return refund_limit()\n"}


@pytest.fixture
def shop(service, tmp_path):
    project = Guarded(service, repository(tmp_path / "project", FILES))
    assert project.seal("shop/rules.py")["code"] == 0
    return project


def flags(project, **fields):
    reply = project.ask("query", text="refund_limit", **fields)
    return {pointer["path"]: pointer["flags"] for pointer in reply["pointers"]}, " ".join(reply["notes"])


def test_only_the_sealed_file_is_flagged(shop):
    assert flags(shop) == ({"shop/rules.py": ["sealed"], "shop/cart.py": []}, "")
    assert shop.ask("read", targets=["shop/rules.py"])["passages"][0]["flags"] == ["sealed"]


def test_a_changed_file_is_withheld_from_every_answer_until_it_is_put_back(shop):
    flags(shop)
    file = shop.root / "shop/rules.py"
    before = file.stat()
    file.write_text(RULES.replace("100", "999"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    found, notes = flags(shop, sweep=False)
    assert found == {"shop/cart.py": []}
    assert "shop/rules.py withheld" in notes
    for refused in (shop.ask("read", targets=["#refund_limit"]), shop.ask("fold", path="shop/rules.py")):
        assert refused["code"] == 1
        assert "has changed since it was sealed" in refused["error"]
    refs, folded = shop.ask("refs", name="refund_limit"), shop.ask("fold", path="shop")
    assert [ref["path"] for ref in refs["refs"]] == ["shop/cart.py"]
    assert "rules" not in folded["text"]
    assert all("withheld" in reply["notes"][0] for reply in (refs, folded))
    shop.seal(verb="restore")
    assert flags(shop)[0]["shop/rules.py"] == ["sealed"]


def test_a_memory_does_not_push_a_changed_file_into_round_two(service, tmp_path):
    jobs = {f"job{n}.py": f"def drain_queue_{n}(queue):\n    return queue.drain({n})\n" for n in range(1, 8)}
    project = Guarded(service, repository(tmp_path / "project", jobs))
    project.seal("job3.py")
    write(project.root, {"job3.py": jobs["job3.py"].replace("(3)", "(999)")})
    project.ask("memory", text="We drain the queue at night because the broker is slow by day")
    replies = [project.ask("query", text="drain the queue", round=number) for number in (1, 2)]
    paths = [pointer["path"] for reply in replies for pointer in reply["pointers"] if pointer["vault"] != "memory"]
    assert paths == ["job1.py", "job2.py", "job4.py", "job5.py", "job6.py"]


def test_deleting_the_manifest_does_not_free_a_changed_file(shop):
    (shop.root / MANIFEST).unlink()
    found, notes = flags(shop)
    assert found["shop/rules.py"] == []
    assert "manifest" in notes
    write(shop.root, {"shop/rules.py": RULES + "# more\n"})
    assert "shop/rules.py" not in flags(shop)[0]


def test_a_subfolder_does_not_get_around_a_seal(shop, service):
    inner = Guarded(service, shop.root / "shop")
    assert flags(inner)[0]["rules.py"] == ["sealed"]
    write(shop.root, {"shop/rules.py": RULES + "# more\n"})
    assert "rules.py" not in flags(inner)[0]


def test_many_broken_seals_cost_one_more_try_and_the_note_fits_the_budget(service, tmp_path):
    files = {f"{'deep/' * 30}rule{number}.py": f"def refund_limit():\n    return {number}\n" for number in range(60)}
    project = Guarded(service, write(tmp_path / "project", files))
    project.seal("deep")
    write(project.root, {path: f"{text}# more\n" for path, text in files.items()})
    found, notes = flags(project)
    assert found == {}
    assert "and 59 others withheld" in notes
    outcome = service.call("query", {"root": str(project.root), "text": "refund_limit", "budget": 256})
    assert 0 < len(outcome.output.encode()) < 256
