"""The one way in which git is run. A repository may have come in an archive, so its config is not trusted."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

from .errors import RefusedError

GIT_SECONDS = 60
OLDEST_GIT = 2, 31
"""An older one takes no settings from the environment, so it would run a repository's own filters."""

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
_REASON_CHARS = 300
_paths_with_a_fit_git: set[str] = set()


class GitError(RefusedError):
    """git is missing or too old, refused the repository, or failed. The message is one line, with git's reason."""


class GitTimeoutError(GitError):
    """git did not answer in time."""


def ask_git(
    root: Path,
    *args: str,
    stdin: bytes | None = None,
    top: Path | None = None,
    index: Path | None = None,
    seconds: float = GIT_SECONDS,
    may_say_no: bool = False,
) -> bytes:
    """Runs git and returns what it printed, which may be nothing. Raises GitError if it has no answer.

    Put the subcommand first. `top` names the top of the checkout, so that `core.worktree` cannot point git at another
    folder. `index` is the file that git stages into while it runs a pre-commit hook. `may_say_no` is for commands such
    as `rev-parse -q --verify`, `config` and `merge-base`, whose exit status 1 is an empty answer.
    """
    environment = _environment()
    if top:
        environment["GIT_WORK_TREE"] = str(top)
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    if _WORDS_THAT_RUN_FILTERS.intersection(args):
        _check_version()
        environment |= _without_filters(root, args[0])
    done = _run(_command(root, args), environment, stdin or b"", seconds)
    if done.returncode == 0 or (may_say_no and done.returncode == 1):
        return done.stdout
    _check_version()
    raise GitError(_reason(done.stderr) or f"git {args[0]} failed with status {done.returncode}")


def run_git(
    root: Path,
    *args: str,
    stdin: bytes | None = None,
    top: Path | None = None,
    index: Path | None = None,
    seconds: float = GIT_SECONDS,
) -> bytes | None:
    """`ask_git`, with None for a no and for a failure alike. Use it only where that is the safe answer to both."""
    try:
        return ask_git(root, *args, stdin=stdin, top=top, index=index, seconds=seconds)
    except GitError:
        return None


def git_refusal(root: Path) -> str:
    """Says why git cannot read the repository that `root` is in, with the remedy. Empty if it can."""
    try:
        _check_version()
        ask_git(root, "rev-parse", "--git-dir")
    except GitError as error:
        return str(error)
    return ""


def own_filter_keys(root: Path) -> list[str]:
    """The repository's own settings for content filters. These are never run, unlike the user's."""
    listed = ask_git(root, "config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^filter\.", may_say_no=True)
    words = os.fsdecode(listed).split("\0")
    return [key for scope, key in zip(words[::2], words[1::2], strict=False) if scope not in ("global", "system")]


def _run(
    command: list[str], environment: dict[str, str], stdin: bytes, seconds: float
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        raise GitTimeoutError(f"git did not answer within {seconds:g} s") from error
    except (OSError, ValueError) as error:
        raise GitError(f"git does not run ({error})") from error


def _check_version() -> None:
    """Refuses a git that is too old. A fit one is asked once, and an unfit one until it has been replaced."""
    path = os.environ.get("PATH", "")
    if path not in _paths_with_a_fit_git:
        found = re.search(rb"(\d+)\.(\d+)", _run(["git", "--version"], _environment(), b"", GIT_SECONDS).stdout)
        if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
            raise GitError(f"git {found[0].decode()} is too old; install {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later")
        _paths_with_a_fit_git.add(path)


def _reason(printed: bytes) -> str:
    """git's first complaint, which is the cause of those after it."""
    said = printed.decode("utf-8", "replace")
    first = next(
        (line for line in said.splitlines() if line.strip() and not line.startswith(("warning:", "hint:"))), ""
    )
    reason = "".join(filter(str.isprintable, first.removeprefix("fatal: ").removeprefix("error: ")))[:_REASON_CHARS]
    if "safe.directory" in said:
        reason += "; list it under safe.directory (`ridgeline daemon stop` lets a new environment take effect)"
    return reason and f"git says: {reason}"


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


def _without_filters(root: Path, command: str) -> dict[str, str]:
    """Variables that blank the repository's own content filters, which git runs whenever it reads a changed file.

    git-lfs stores each version that it is shown, so it too is blanked, except where it tells whether a file changed.
    """
    keys = own_filter_keys(root)
    if command in ("blame", "diff", "hash-object", "ls-files"):
        keys += ["filter.lfs.clean", "filter.lfs.process", "filter.lfs.required"]
    blanks = {"GIT_CONFIG_COUNT": str(len(keys))}
    for number, key in enumerate(keys):
        blanks |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return blanks
