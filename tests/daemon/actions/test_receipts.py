from contextlib import closing

import apsw
import pytest

from ridgeline.daemon.context import RequestContext
from ridgeline.daemon.hooks.event import HookEvent
from ridgeline.daemon.hooks.teamwork import capture
from ridgeline.layers.receipts.runs import Run
from support.handoffs import RETRY, Work
from support.trees import commit, git, write


@pytest.fixture
def work(service, tmp_path):
    return Work.started(service, tmp_path / "project")


def test_receipts_about_files_and_commits(work):
    head = git(work.root, "rev-parse", "HEAD").strip()
    write(work.root, {"half.py": "x = (\n'''\ndef later(): ...\n", "a.txt": "fn main() void {}\n"})
    expected = {
        "holds": [
            *("file:net/retry.py", "FILE: ./net/retry.py", f"file:{work.root}/logo.png", "file:net"),
            *("symbol:net/retry.py#cap", "symbol:net/retry.py#cap()", "symbol:docs/guide.md#Install"),
            *("text:net/retry.py:while True: yield", f"commit:{head[:8]}"),
        ],
        "fails": [
            "file:gone.py",
            "file:gone.png",
            "symbol:net/retry.py#Cap",
            "symbol:half.py#other",
            "text:docs/guide.md:x",
        ],
        "unknown": [
            *("pytest", "file:", "symbol:net/retry.py", "text:net/retry.py", "url:x", "text:logo.png:PNG", "run:'"),
            *(
                "symbol:half.py#later",
                "symbol:a.txt#main",
                "commit:HEAD",
                "commit:--all",
                "commit:abcdef12",
                "run:never",
            ),
        ],
    }
    for state, receipts in expected.items():
        assert {receipt: work.state(receipt) for receipt in receipts} == dict.fromkeys(receipts, state)


def test_a_slip_of_form_leaves_a_claim_open_and_says_what_to_write(work):
    slips = {
        "file:net/retry.py": ["file:net/retry.py:4-5", "file:net/retry.py#cap", "file:`net\\retry.py`"],
        "symbol:net/retry.py#cap": ["symbol:net/retry.py#def cap(tries):", "symbol:net/retry.py:4#cap"],
        "text:net/retry.py:while True": ['text:net/retry.py:"while True"', "text:net/retry.py:9: while True"],
    }
    for meant, receipts in slips.items():
        answers = [work.ask("check", "receipt", receipt=receipt) for receipt in receipts]
        assert {(each["state"], each["reason"]) for each in answers} == {("unknown", f"malformed; write {meant}")}
    assert work.state("file:gone.py:4-5") == work.state('text:net/retry.py:"for ever"') == "fails"


def test_a_receipt_learns_nothing_of_what_is_private_or_outside(work, tmp_path):
    write(
        work.root, {".env": "A=1\n", "build/x": "A", "THINKING_HANDOFF.md": "A", "conf.py": 'password = "hunter2!x9"\n'}
    )
    write(tmp_path, {"outside.txt": "A"})
    (work.root / "link").symlink_to(tmp_path)
    (work.root / "alias.md").symlink_to("hr/pay.md")
    paths = ["hr/pay.md", "hr/none.md", "hr", "net/../hr/pay.md", "diary.md", ".env", "no/.env", "build/x", "alias.md"]
    paths += ["../outside.txt", "../none", f"{tmp_path}/outside.txt", "link/outside.txt", "link/none", "~/x", "a\0b"]
    paths += [".git/config", ".git/none", "THINKING_HANDOFF.md", "`diary.md`", "'../outside.txt'"]
    for form in ("file:{}", "text:{}:A", "symbol:{}#Pay"):
        answers = {work.call("receipt", "check", receipt=form.format(path)).output for path in paths}
        assert len(answers) == 1
        assert "unknown" in answers.pop()
    assert work.state('text:conf.py:"hunter2') == work.state('text:conf.py:"wrong00') == "fails"


def test_the_latest_run_counts_while_the_tree_is_the_same(work):
    work.ran("pytest", "-k", "a b")
    assert [work.state(each) for each in ('run:pytest  -k "a b"', "fails:pytest -k 'a b'", "run:pytest")] == [
        *("holds", "fails", "unknown")
    ]
    work.ran("pytest", "-k", "a b", code=1)
    assert work.state("fails:pytest -k 'a b'") == "holds"
    write(work.root, {"net/retry.py": RETRY + "#"})
    assert work.state("fails:pytest -k 'a b'") == "unknown"
    write(work.root, {"net/retry.py": RETRY})
    commit(work.root)
    assert work.state("run:pytest -k 'a b'") == "fails"


def test_a_run_may_be_cited_as_it_was_typed(work):
    work.ran("env", "CI=1", "make")
    receipts = ("run:CI=1 make", "run:env CI=1 make", "run:ridgeline run -- env CI=1 make", "run:make")
    assert list(map(work.state, receipts)) == ["holds", "holds", "holds", "unknown"]


def test_a_run_belongs_to_its_folder_and_worktree(work, tmp_path):
    work.ran("make", cwd=str(work.root / "net"))
    assert work.state("run:cd net/ && make") == "holds"
    assert "there is one of: cd net && make" in work.ask("check", "receipt", receipt="run:make")["reason"]
    git(work.root, "worktree", "add", tmp_path / "side")
    assert Work(work.service, tmp_path / "side").state("run:cd net && make") == "unknown"


def test_a_run_during_which_files_changed_proves_nothing(work):
    before = work.ask("begin", "receipt")["tree"]
    write(work.root, {"made.txt": "x"})
    assert "files changed" in work.ask("record", "receipt", words=["make"], exit_code=0, before=before)["problem"]
    assert work.state("run:make") == "unknown"
    (work.root / "made.txt").unlink()
    assert work.state("run:make") == "unknown"


def test_a_failure_that_was_erased_or_removed_does_not_revive_a_pass(work):
    work.ran("make")
    journal = work.journal
    journal.erase([work.ran("make", code=2)["id"]], "ann")
    assert work.state("run:make") == "unknown"
    work.ran("make")
    failure = work.ran("make", code=2)["id"]
    work.ran("other")
    with closing(apsw.Connection(str(journal.folder / "journal.db"))) as db:
        db.pragma("secure_delete", True)
        db.execute("DELETE FROM entries WHERE seq = ?", (failure,))
    assert work.state("run:make") == "unknown"
    assert f"entry {failure} was removed" in work.call("receipt", "verify").error
    assert work.ask("recover", "receipt")["lost"] == [failure]
    assert work.ask("recover", "receipt")["lost"] == []
    assert (work.state("run:make"), work.state("run:other")) == ("unknown", "holds")


def test_secrets_and_private_text_are_not_stored(work):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "abcdef"
    work.ran("deploy", token, code=1, output=f"\x1b[31mbad {token}\x1b[0m\n")
    work.ran("cat", "../hr/pay.md", code=1, output="Alice earns 123456", cwd=str(work.root / "net"))
    work.ran("lint", code=1, output="diary.md:5: quitting soon")
    runs = [entry.record for entry in work.journal.read(Run)]
    assert [run.output for run in runs] == [("bad REDACTED",), (), ()]
    assert token not in runs[0].command
    assert work.state(f"fails:deploy {token}") == "holds"


def test_a_hook_records_only_what_it_saw_start_and_end_with_its_own_code(work):
    call = RequestContext(work.service.project(work.root), work.service.pool, None)

    def seen(line, code, *, started=True):
        runs = work.journal.count(Run)
        event = {"root": str(work.root), "actor": "claude", "conversation": "c1", "command": line}
        if started:
            capture(call, HookEvent.model_validate({"kind": "before", **event}))
        capture(call, HookEvent.model_validate({"kind": "after", "exit_code": code, "text": "boom", **event}))
        return work.journal.count(Run) > runs

    assert not any(
        [seen("pytest | tail", 0), seen("pytest", None), seen("pytest", 130), seen("pytest", 0, started=False)]
    )
    assert work.state("run:pytest") == work.state("run:pytest | tail") == "unknown"
    assert seen("pytest 2>&1", 0)
    assert work.state("run:pytest") == "holds"
