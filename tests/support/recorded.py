"""One conversation as each real client wrote it, from `scripts/check_agents.py --only conversation --record`.

The agent reads retry.py, changes a line, is denied an `eval`, runs one script that passes and one that fails, and has a
subagent read passes.py.
"""

import json
import re
import runpy
from pathlib import Path

RECORDED_CLIENTS = ["claude", "codex", "gemini"]
_FIXTURES = Path(__file__).parents[1] / "fixtures" / "agents"
_SAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "agent_check" / "sample.py"))
PROJECT_FILES = {name: _SAMPLE["FILES"][name] for name in ("retry.py", "passes.py", "fails.py")}
QUESTION = _SAMPLE["QUESTION"]


def _moved(text, home, project):
    text = text.replace("-scratch-project", re.sub(r"[^A-Za-z0-9]", "-", str(project)))
    return re.sub("/scratch/(home|project)", lambda found: str(home if found[1] == "home" else project), text)


def recorded_transcripts(client, home, project):
    """Puts the client's transcripts where it would keep them. Gives the conversation's, then the subagent's."""
    kept, paths = _FIXTURES / client / "home", []
    for fixture in kept.rglob("*.jsonl"):
        path = home / _moved(f".{fixture.relative_to(kept)}", home, project)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_moved(fixture.read_text(), home, project))
        paths.append(path)
    if client == "gemini":
        (home / ".gemini/tmp/project/.project_root").write_text(str(project))
    return sorted(paths, key=lambda path: (len(path.parts), path.name))


def recorded_payloads(client, home, project):
    """What the client wrote to its hooks, in order."""
    text = _moved((_FIXTURES / client / "hooks.jsonl").read_text(), home, project)
    return [json.loads(line) for line in text.splitlines()]
