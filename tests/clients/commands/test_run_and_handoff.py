import json
import os
import signal
import subprocess
import sys

import pytest

from ridgeline.clients.cli import run
from ridgeline.guards.human_lock import issue_grant
from support.cli import RIDGELINE, ridgeline
from support.disk_faults import in_child
from support.handoffs import RETRY, Work
from support.trees import write


@pytest.fixture
def work(service, tmp_path):
    return Work.started(service, tmp_path / "project")


def test_a_claim_goes_from_verified_to_unverified_to_refuted(work, capsys, monkeypatch):
    monkeypatch.chdir(work.root)
    check = "from net.retry import cap; assert cap(9) == 5"
    assert ridgeline("run", "--", sys.executable, "-c", check, cwd=work.root).returncode == 0
    receipts = ["--for", f'run:{sys.executable} -c "{check}"', "--for", "symbol:net/retry.py#cap"]
    flags = ["--constraint", "Keep the API", "--next", "Ship it", "--claim", "Retries are capped", *receipts]
    assert (run(["handoff", "write"]), "give --constraint and --next" in capsys.readouterr().err) == (2, True)
    assert (run(["handoff", "write", *flags]), "[verified] Retries are capped" in capsys.readouterr().out) == (0, True)
    write(work.root, {"net/retry.py": RETRY.replace("min", "max")})
    assert (work.verdicts(), work.ask("check")["exit"]) == (["unverified"], 0)
    write(work.root, {"net/retry.py": "LIMIT = 5\n"})
    assert run(["handoff", "check", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["claims"][0]["verdict"] == "refuted"


def test_half_edited_settings_do_not_stop_the_handing_over(work, capsys):
    work.write(claims=[{"text": "There is a logo", "for": "file:logo.png"}])
    write(work.root, {"ridgeline.toml": "[tiers", "hr/pay.md": "x"})
    head = work.journal.head()
    assert (work.ask("resume")["claims"][0]["verdict"], work.journal.head()) == ("unverified", head)
    assert run(["handoff", "resume", "--auto", "--root", str(work.root)]) == 0
    text, notes = capsys.readouterr()
    assert all(part in text for part in ("- No new dependency", "[unverified] There is a logo"))
    assert ("hr/" in text, notes.count("tiers are unknown")) == (False, 1)


def test_run_passes_everything_through_even_when_it_cannot_record(work):
    environment = os.environ | {"RIDGELINE_HOME": str(work.root / "logo.png" / "state")}
    (work.root / ".ridgeline").write_text("a file, so that no record can wait in the tree either")
    command = [RIDGELINE, "run", "sh", "-c", "cat; echo oops >&2; exit 7", "--json"]
    data = bytes(range(256)) * 4000
    done = subprocess.run(command, cwd=work.root, input=data, capture_output=True, env=environment)
    assert (done.returncode, done.stdout == data) == (7, True)
    assert done.stderr.startswith(b"oops\nridgeline: not recorded")


def test_run_passes_a_signal_on_and_records_no_interrupted_run(work):
    words = ["sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen([RIDGELINE, "run", "--", *words], cwd=work.root, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        process.terminate()
        assert process.communicate(timeout=30)[0] == b""
    assert process.returncode == -signal.SIGTERM
    assert work.ask("verify", "receipt")["entries"] == 0


def test_run_keeps_the_terminal_and_does_not_wait_for_what_stays_behind(work, tmp_path):
    os.mkfifo(tmp_path / "gate")
    ours, theirs = os.openpty()
    script = f"test -t 1 && pwd; (read x < {tmp_path}/gate; echo late) & exit 3"
    command = [RIDGELINE, "run", "--root", str(work.root), "--", "sh", "-c", script]
    try:
        assert subprocess.run(command, cwd=tmp_path, stdout=theirs, stderr=theirs, timeout=30).returncode == 3
    finally:
        (tmp_path / "gate").write_text("\n")
    shown = b""
    while not shown.endswith(b"late\r\n"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert shown.startswith(f"{work.root}\r\nridgeline: recorded fails:sh".encode())


def test_run_takes_a_script_without_an_interpreter_line_and_closed_streams(work, tmp_path):
    (write(tmp_path, {"script": "echo lost; exit 4\n"}) / "script").chmod(0o755)
    done = subprocess.run(["sh", "-c", '"$0" run -- ../script <&- >&- 2>&-', RIDGELINE], cwd=work.root)
    assert (done.returncode, work.state("fails:../script")) == (4, "holds")


@pytest.mark.parametrize(("word", "remedy"), [("no such program", "sh -c"), ("CI=1", "env NAME=VALUE")])
def test_a_missing_command_exits_127(work, capsys, word, remedy):
    assert (run(["run", "--root", str(work.root), "--", word]), remedy in capsys.readouterr().err) == (127, True)


@pytest.fixture
def stand_in(work, tmp_path, monkeypatch):
    """Puts a program on the PATH, and allows one start of an agent."""

    def install(name, script):
        (write(tmp_path / "bin", {name: script}) / name).chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(work.root / "net")
    work.write(goal="Quote ' and $(this) stay text")
    issue_grant(work.service.pool.home, work.root, True, "agent")
    return install


@pytest.mark.parametrize(("client", "options"), [("claude", []), ("codex", []), ("gemini", ["--prompt-interactive"])])
def test_resume_starts_the_agent_with_the_text_alone(work, stand_in, tmp_path, client, options):
    stand_in(client, f"""#!/bin/sh\nprintf '%s\\0' "$(pwd -P)" "$@" > '{tmp_path}/arguments'\n""")
    auto = ["--auto"] if client == "codex" else []
    in_child(None, lambda: run(["handoff", "resume", "--to", client, *auto]))
    cwd, *given, prompt, _ = (tmp_path / "arguments").read_text().split("\0")
    assert (cwd, given) == (str(work.root), options)
    assert prompt.endswith(work.ask("resume")["text"])
    assert "Quote ' and $(this) stay text" in prompt


def test_an_agent_that_does_not_start_is_named(stand_in, capsys):
    stand_in("codex", "#!/no/such/node\n")
    code, error = in_child(None, lambda: (run(["handoff", "resume", "--to", "codex"]), capsys.readouterr().err))
    assert (code, "codex does not start" in error) == (1, True)
