"""Where this user's agents keep their transcripts. It goes in the request: the daemon's environment is another."""

import os
from typing import Any

_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


def agent_homes() -> dict[str, Any]:
    moved = {name: os.path.abspath(os.path.expanduser(os.environ[name])) for name in _VARIABLES if os.environ.get(name)}
    return {"user_home": os.path.expanduser("~"), "environment": moved}
