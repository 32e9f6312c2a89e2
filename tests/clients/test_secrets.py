"""A secret's way from a command line, and from what an earlier release stored, to everything that is shown."""

import pytest

from ridgeline.layers.handoff.records import Brief, Claim, Handoff, Trap
from ridgeline.layers.memory.records import Memory
from ridgeline.layers.receipts.runs import Run, RunLog, read_command, run_key
from ridgeline.vaults.journal.pending import keep_pending
from ridgeline.vaults.journal.store import Journal
from ridgeline.vaults.state import state_home
from support.cli import in_process, ridgeline
from support.transcripts import visible_in
from support.trees import repository

VALUE = "x7Kq2mV9" + "Lp4Zr8Tw"
BRIEF = ("--constraint", "Keep the API", "--next", "Ship it", "--claim", "The login fails")


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"a.py": "x = 1\n"})


def test_a_run_with_a_secret_stores_none_and_is_a_receipt(root):
    command = ["sh", "-c", 'echo "denied $2"; exit 1', "sh", "--password", VALUE]
    ridgeline("run", "--", *command, cwd=root)
    receipt = f"fails:sh -c '{command[2]}' sh --password {VALUE}"
    written = ridgeline("handoff", "write", *BRIEF, "--for", receipt, cwd=root).stdout
    assert "[verified] The login fails" in written
    files = [root / "THINKING_HANDOFF.md", *(file for file in state_home().rglob("*") if file.is_file())]
    assert "denied REDACTED" in files[0].read_text()
    assert not [file for file in files if VALUE.encode() in file.read_bytes()]


def test_what_was_stored_unredacted_is_redacted_when_read_and_still_counts(root):
    in_process("run", "--", "false", cwd=root)
    journal = Journal(state_home(), root)
    run = journal.read(Run)[0].record.model_copy(update={"command": f"false --password {VALUE}"})
    journal.append(run, "ann", key=run_key(run.place, run.tree, run.command))
    memory = Memory(id="m0123456789", text="", actor="ann", time=journal.clock())
    journal.append(memory.model_copy(update={"text": f"Deploy with --token {VALUE}"}), "ann", key=memory.id)
    assert VALUE.encode() in (journal.folder / "journal.db").read_bytes()
    written = in_process("handoff", "write", *BRIEF, "--for", f"fails:{run.command}", cwd=root).stdout
    assert "[verified] The login fails" in written
    for command in ("handoff resume", "memory list", "memory export", "query deploy"):
        shown = in_process(*command.split(), cwd=root).stdout
        assert "REDACTED" in shown and VALUE not in shown


def test_a_run_that_waits_unredacted_in_the_tree_still_counts(root):
    in_process("run", "--", "false", cwd=root)
    journal = Journal(state_home(), root)
    run = journal.read(Run)[0].record.model_copy(update={"command": f"false --password {VALUE}"})
    keep_pending(root, run, "ann", run_key(run.place, run.tree, run.command), journal.clock())
    found = RunLog(visible_in(root), journal).latest(read_command(run.command))
    assert found.command.startswith("false --password REDACTED")


def test_a_handoff_that_was_stored_unredacted_is_redacted_in_every_part(root):
    in_process("handoff", "write", *BRIEF, cwd=root)
    journal, leak = Journal(state_home(), root), f"Use --token {VALUE}"
    handoff = journal.read(Handoff)[0].record
    parts = dict.fromkeys(("constraints", "next_actions", "rejected"), (leak,)) | {"goal": leak, "reasoning": leak}
    claim = journal.append(Claim.model_construct(text=leak, supporting=(f"run:deploy --token {VALUE}",)), "ann")
    trap = journal.append(Trap.model_construct(text=leak), "ann")
    stored = {"brief": Brief.model_construct(**parts), "claims": (claim.seq,), "traps": (trap.seq,)}
    number = str(journal.append(handoff.model_copy(update=stored), "ann").seq)
    for command in (["handoff", "show", number], ["handoff", "resume", number], ["memory", "list", "--observations"]):
        shown = in_process(*command, cwd=root).stdout
        assert "REDACTED" in shown and VALUE not in shown


def test_two_runs_that_differ_only_in_a_secret_are_two_receipts(root):
    (root / "deploy").write_text('#!/bin/sh\ntest "$2" = "$(cat right)"\n')
    (root / "deploy").chmod(0o755)
    (root / "right").write_text(VALUE)
    wrong = VALUE[::-1]
    for value in (wrong, VALUE):
        in_process("run", "--", "./deploy", "--token", value, cwd=root)
    for receipt, holds in [(f"run:./deploy --token {wrong}", False), (f"fails:./deploy --token {wrong}", True)]:
        written = in_process("handoff", "write", *BRIEF, "--for", receipt, cwd=root).stdout
        assert ("[verified] The login fails" in written) == holds
        assert wrong not in (root / "THINKING_HANDOFF.md").read_text()
