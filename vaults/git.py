"""The one way in which git is run. A repository may have come in an archive, so its config is not trusted."""

import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

GIT_SECONDS = 60

# A git hook passes on GIT_DIR, GIT_INDEX_FILE and others, which describe its repository and not ours.
_INHERITED_VARIABLES = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM", "GIT_EXEC_PATH"}
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_CONFIG = ["core.fsmonitor=", f"core.hooksPath={os.devnull}", "diff.autoRefreshIndex=false", "log.showSignature=false"]
_NO_DRIVERS = ["--no-ext-diff", "--no-textconv"]
_NO_SUBMODULES = ["--ignore-submodules=dirty"]
_SAFETY_FLAGS = {
    "diff": _NO_DRIVERS + _NO_SUBMODULES,
    "blame": ["--no-textconv"],
    "log": _NO_DRIVERS,
    "show": _NO_DRIVERS,
    "status": _NO_SUBMODULES,
}
_WORDS_THAT_RUN_FILTERS = {
    "add",
    "blame",
    "diff",
    "diff-files",
    "diff-index",
    "hash-object",
    "status",
    "--modified",
    "-m",
}


def run_git(
    root: Path,
    *args: str,
    stdin: bytes | None = None,
    top: Path | None = None,
    index: Path | None = None,
    seconds: float = GIT_SECONDS,
) -> bytes | None:
    """Runs git and returns what it printed, or None if it is missing, refused, failed or hung.

    Put the subcommand first. `top` names the top of the checkout, so that `core.worktree` cannot point git at another
    folder. `index` is the file that git stages into while it runs a pre-commit hook.
    """
    environment = _environment()
    if top:
        environment["GIT_WORK_TREE"] = str(top)
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    if _WORDS_THAT_RUN_FILTERS.intersection(args):
        environment |= _without_filters(root)
    try:
        done = subprocess.run(
            _command(root, args), input=stdin or b"", capture_output=True, env=environment, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None


def git_refusal(root: Path) -> str:
    """Says why git cannot read the repository that `root` is in, with the remedy. Empty if it can."""
    command = _command(root, ("rev-parse", "--git-dir"))
    try:
        done = subprocess.run(command, input=b"", capture_output=True, env=_environment(), timeout=GIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"git does not run ({error})"
    if done.returncode == 0:
        return ""
    said = done.stderr.decode("utf-8", "replace").strip()
    reason = said.partition("\n")[0].removeprefix("fatal: ")
    if "safe.directory" in said:
        reason += "; list it under safe.directory (`ridgeline daemon stop` lets a new environment take effect)"
    return f"git says: {reason}"


def _command(root: Path, args: tuple[str, ...]) -> list[str]:
    options = [word for setting in (*_CONFIG, *_trust_settings()) for word in ("-c", setting)]
    return ["git", "-C", str(root), *options, args[0], *_SAFETY_FLAGS.get(args[0], []), *args[1:]]


def _environment() -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _INHERITED_VARIABLES
    }
    return inherited | _ENVIRONMENT


def _trust_settings() -> list[str]:
    """The `safe.*` settings in the user's environment, by which containers and sandboxes let git read a checkout."""
    settings = []
    with suppress(ValueError, KeyError):  # git refuses these too
        for number in range(int(os.environ.get("GIT_CONFIG_COUNT") or 0)):
            settings.append(f"{os.environ[f'GIT_CONFIG_KEY_{number}']}={os.environ[f'GIT_CONFIG_VALUE_{number}']}")
        settings += shlex.split(os.environ.get("GIT_CONFIG_PARAMETERS", ""))
    return [setting for setting in settings if setting.lower().startswith("safe.")]


def _without_filters(root: Path) -> dict[str, str]:
    """Variables that blank the repository's own content filters, which git runs whenever it reads a changed file."""
    listed = run_git(root, "config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^filter\.") or b""
    words = os.fsdecode(listed).split("\0")
    keys = [key for scope, key in zip(words[::2], words[1::2], strict=False) if scope not in ("global", "system")]
    blanks = {"GIT_CONFIG_COUNT": str(len(keys))}
    for number, key in enumerate(keys):
        blanks |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return blanks
