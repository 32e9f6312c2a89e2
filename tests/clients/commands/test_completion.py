import os
import subprocess
from pathlib import Path

from click.shell_completion import ShellComplete

from ridgeline.clients.cli import cli
from support.cli import RIDGELINE


def test_bash_completes_commands_and_options():
    script = """
        eval "$(ridgeline completion bash)"
        COMP_WORDS=(ridgeline han); COMP_CWORD=1; _ridgeline_completion ridgeline; echo "${COMPREPLY[@]}"; COMPREPLY=()
        COMP_WORDS=(ridgeline query --bud); COMP_CWORD=2; _ridgeline_completion ridgeline; echo "${COMPREPLY[@]}"
    """
    path = os.pathsep.join([str(Path(RIDGELINE).parent), os.environ["PATH"]])
    printed = subprocess.check_output(["bash", "-c", script], env={**os.environ, "PATH": path}, text=True)
    assert printed.split() == ["handoff", "--budget"]


def offered(line):
    *words, typed = line.split(" ")
    return ShellComplete(cli, {}, "ridgeline", "").get_completions(words, typed)


def test_the_shell_completes_whatever_names_a_path():
    lines = ["read a", "read a b", "fold a", "explain a", "seal a", "guard edit a", "guard plan a", "memory import a"]
    lines += ["remember x --cite a", "query x --path a", "handoff write --from a", "run -- cat a", "report --html a"]
    assert [line for line in lines if [item.type for item in offered(line)] != ["file"]] == []
    assert [item.type for line in ("status --root a", "vault add notes a") for item in offered(line)] == ["dir", "dir"]


def test_guard_offers_its_guards_and_its_checks():
    assert {"G1", "G6", "canary", "edit"} < {item.value for item in offered("guard ")}
    assert [item.value for item in offered("guard ca")] == ["canary"]
