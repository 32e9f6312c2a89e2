import os
import subprocess
from pathlib import Path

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
