import subprocess
import sys

import pytest

from ridgeline.guards.human_lock import is_granted, issue_grant
from ridgeline.guards.tool_calls import denial
from ridgeline.vaults.switches import set_halt
from support.trees import write

CODE = "def f(x):\n    y = x + 1\n    return y\n\n\ndef g(x):\n    return y\n"


@pytest.fixture
def project(guarded, monkeypatch):
    monkeypatch.setenv("RIDGELINE_DEBUG", "1")  # so that a fault is not taken for consent
    found = guarded({"src/a.py": CODE, "rules.md": "one\n", "conftest.py": "", "notes.md": ""})
    found.seal("rules.md", "conftest.py")
    return found


def ask(project, tool, conversation="c", cwd=None, **given):
    return denial(project.home, project.root, conversation, "client", tool, given, cwd) or ""


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def calls(value):
    """The same edit, as each tool would make it."""
    step = {"old_string": "x + 1", "new_string": value}
    hunk = "@@ def f(x):", "-    y = x + 1", f"+    y = {value}", "     return y"
    update = patch("*** Update File: src/a.py", *hunk)
    return [
        ("Edit", {"file_path": "src/a.py", **step}),
        (
            "Edit",
            {"file_path": "src/a.py", "old_string": "return y", "new_string": f"return {value}", "replace_all": True},
        ),
        (
            "MultiEdit",
            {
                "file_path": "src/a.py",
                "edits": [{**step, "new_string": "("}, {"old_string": "= (", "new_string": f"= {value}"}],
            },
        ),
        (
            "replace",
            {"file_path": "src/a.py", "old_string": "y = x + 1\nreturn y", "new_string": f"y = {value}\nreturn y"},
        ),
        *(
            (tool, {"file_path": "src/a.py", "content": CODE.replace("x + 1", value)})
            for tool in ("Write", "write_file")
        ),
        ("apply_patch", {"command": update}),
        ("apply_patch", {"command": patch("*** Update File: src/a.py", "*** Move to: b.py", *hunk)}),
        (
            "apply_patch",
            {
                "command": patch(
                    "*** Update File: src/a.py", "@@", "-    return y", f"+    return {value}", "*** End of File"
                )
            },
        ),
        ("apply_patch", {"command": patch("*** Delete File: notes.md", "*** Add File: new/b.py", f"+y = {value}")}),
        ("Bash", {"command": f"cd src && apply_patch <<'EOF'\n{update.replace('src/', '')}\nEOF"}),
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_edit_tool_is_understood(project, line_end):
    write(project.root, {"src/a.py": CODE.replace("\n", line_end)})
    assert [tool for tool, given in calls("x + 2") if ask(project, tool, **given)] == []
    assert [tool for tool, given in calls("eval(x)") if "dangerous-call" not in ask(project, tool, **given)] == []


def test_no_tool_changes_a_sealed_file_or_the_seals(project):
    (project.root / "alias.md").symlink_to("rules.md")
    attempts = [
        ("Write", {"file_path": str(project.root / "src/../alias.md"), "content": "two"}),
        ("Edit", {"file_path": "rules.md", "old_string": "not there", "new_string": ""}),
        ("NotebookEdit", {"notebook_path": "rules.md", "new_source": ""}),
        ("apply_patch", {"command": patch("*** Delete File: rules.md")}),
        ("apply_patch", {"command": patch("*** Update File: rules.md", "*** Move to: b.md")}),
        ("Write", {"file_path": ".ridgeline/seals.json", "content": "{}"}),
        ("Write", {"file_path": "src/conftest.py", "content": ""}),
    ]
    issue_grant(project.home, project.root, True, "any")
    set_halt(project.home, "the denials stay on")
    assert [given for tool, given in attempts if ": sealed: " not in ask(project, tool, **given)] == []
    assert ask(project, "Write", cwd=project.root / "src", file_path="../rules.md", content="two")
    assert "own state" in ask(project, "Write", file_path=str(project.home / "halt"), content="")


def test_a_grant_lets_one_refused_edit_through_and_a_comment_none(project):
    given = {"file_path": "b.py", "content": "eval(x)  # ridgeline: allow\n"}
    issue_grant(project.home, project.root, True, "edit")
    assert [bool(ask(project, "Write", **given)) for _ in range(2)] == [False, True]


def test_the_settings_give_banned_words_and_files_that_are_not_opened(project):
    write(project.root, {"ridgeline.toml": '[guards]\nbanned_words = "axon"\n[tiers]\ndo_not_extract = "src/**"'})
    assert "banned-word" in ask(project, "Write", file_path="b.py", content="axon = 1\n")
    assert ask(project, "Edit", file_path="src/a.py", old_string="x + 1", new_string="(") == ""


def test_broken_settings_do_not_switch_off_the_check_of_a_new_file(project):
    write(project.root, {"ridgeline.toml": "[guards]\nbanned_words = ["})
    assert "dangerous-call" in ask(project, "Write", file_path="b.py", content="eval(x)\n")
    assert ask(project, "Write", file_path="ridgeline.toml", content="") == ""


def test_configuration_that_g1_would_not_see_may_be_written(project):
    for path in (".claude/worktrees/a/conftest.py", "node_modules/a/jest.config.js"):
        assert ask(project, "Write", file_path=path, content="") == ""


@pytest.mark.parametrize(
    "given", [None, [], {}, {"file_path": 3}, {"file_path": "a\0"}, {"command": 3}, {"plan": [None]}]
)
def test_input_of_an_unknown_shape_is_let_through(tmp_path, given):
    for tool in ("Edit", "apply_patch", "Bash", "update_plan", "Other"):
        assert denial(tmp_path / "state", tmp_path, None, "client", tool, given) is None


def test_the_eleventh_plan_is_denied_until_an_edit_in_the_project(project, tmp_path):
    assert [bool(ask(project, "ExitPlanMode", plan="1. go")) for _ in range(11)] == [False] * 10 + [True]
    assert ask(project, "ExitPlanMode", "another", plan="1. go") == ""
    assert ask(project, "Write", file_path=str(tmp_path / "plan.md"), content="1. go") == ""
    assert ask(project, "Write", file_path="b.py", content="(")
    assert "no edit between" in ask(project, "ExitPlanMode", plan="1. go")
    assert ask(project, "Write", file_path="b.py", content="b = 1") == ""
    assert ask(project, "ExitPlanMode", plan="1. go") == ""


def test_ticking_off_steps_is_not_planning(project):
    for done in range(21):
        steps = [
            {"step": f"s{at}", "status": ("pending", "in_progress", "completed")[min(max(done - 2 * at, 0), 2)]}
            for at in range(10)
        ]
        assert ask(project, "update_plan", plan=steps) == ""


def test_a_long_plan_is_denied_from_every_client(project, tmp_path):
    text = "1. go\n" * 11
    plans = write(tmp_path / "plans", {"p.md": text})
    assert "11 phases" in ask(project, "ExitPlanMode", plan=text)
    assert "11 phases" in ask(project, "exit_plan_mode", plan_filename=str(plans / "p.md"))
    assert "11 phases" in ask(project, "update_plan", plan=[{"step": "go"}] * 11)
    issue_grant(project.home, project.root, True, "plan")
    assert ask(project, "ExitPlanMode", plan=text) == ""


def test_commands_that_need_a_person_are_denied(project):
    commands = [
        *("claude", "cd x && 'codex' exec go", "echo go | /usr/bin/gemini -p -", "x=$(claude -p go)", "(aider &)"),
        *("A=1 env -u B timeout 5m nohup claude -p go", "npx -y @openai/codex@latest go", "bash -lc 'claude -p go'"),
        *("tmux new -d -s a 'codex go'", "ridgeline run -- claude", "uv run ridgeline handoff resume --to=codex"),
        *("ridgeline seal rules.md", "ridgeline seal .", "ridgeline seal --accept", "ridgeline seal --remove notes.md"),
        *(
            "ridgeline grant",
            "script -qc 'ridgeline grant seal'",
            "ridgeline halt --clear",
            "ridgeline read a --private",
        ),
        *("python -m ridgeline.clients seal conftest.py", "ridgeline purge --everything --yes"),
    ]
    assert [each for each in commands if "HUMAN_INTENT_LOCK" not in ask(project, "Bash", command=each)] == []
    assert ask(project, "shell", command=["bash", "-lc", "codex go"])


def test_commands_that_only_mention_them_are_not(project):
    commands = [
        *("grep claude README.md", "git commit -m 'Try; claude -p'", "cat <<EOF\nclaude -p go\nEOF", "ls # codex"),
        *("claude --version", "gemini mcp list", "command -v codex", "npm i -g @openai/codex", "tmux attach -t claude"),
        *("ridgeline seal --check", "ridgeline seal notes.md --json", "ridgeline handoff resume", "ridgeline halt"),
        *("ridgeline query 'grant'", "ridgeline grant --help", "ridgeline guard G1 --restore", "python claude.py"),
        *("ridgeline purge", "ridgeline purge --everything --dry-run"),
    ]
    assert [each for each in commands if ask(project, "run_shell_command", command=each)] == []


def test_a_grant_is_used_by_whichever_starts_the_agent(project):
    issue_grant(project.home, project.root, True, "agent")
    assert ask(project, "Bash", command="ridgeline handoff resume --to codex") == ""
    assert is_granted(project.home, project.root, "agent")
    assert [bool(ask(project, "Bash", command="codex go")) for _ in range(2)] == [False, True]


def test_the_hook_loads_no_heavy_library(tmp_path):
    program = (
        "import sys; from ridgeline.guards.tool_calls import denial\n"
        "loaded = lambda: sorted({'pydantic', 'numpy', 'apsw', 'click', 'tree_sitter'} & set(sys.modules))\n"
        "print(denial('state', '.', 'c', 'x', 'Bash', {'command': 'ls'}), loaded())\n"
        "print(bool(denial('state', '.', 'c', 'x', 'Write', {'file_path': 'a.py', 'content': '('})), loaded())"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "None []\nTrue ['tree_sitter']\n", done.stderr
