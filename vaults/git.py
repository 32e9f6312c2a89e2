"""The one reader of git. A repository may have come in an archive, so nothing in its config is ever run."""

import functools
import io
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from .errors import RefusedError

FULL_HASH = re.compile(r"[0-9a-f]{40,64}")

_SECONDS = 60
_OLDEST_GIT = 2, 31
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
_SAYING_NO = {"check-ignore", "config", "merge-base", "rev-parse", "show-ref", "symbolic-ref"}
"""Their exit status 1 is an answer, and no failure."""
_NO_FILTER = ("unspecified", "unset")
_USERS_SCOPES = ("global", "system")
_OBJECT_HEADER = re.compile(rb"[0-9a-f]+ (\w+) (\d+)\n")
_REASON_CHARS = 300
_paths_with_a_fit_git: set[str] = set()


class GitError(RefusedError):
    """git is missing or too old, refused the repository, or failed. The message is one line, with git's reason."""


class GitTimeoutError(GitError):
    """git did not answer in time."""


class Git:
    """Asks git about the repository around a folder. Put the subcommand first. A failure raises GitError.

    Make one for each task and drop it: it reads the repository's settings only once.
    """

    def __init__(
        self,
        folder: Path,
        *,
        or_nothing: bool = False,
        top: Path | None = None,
        index: Path | None = None,
        seconds: float = _SECONDS,
    ) -> None:
        """With `or_nothing`, a failed command gives an empty answer or a no: use it only where that is safe.

        `top` names the top of the checkout, so that `core.worktree` cannot point git at another folder. `index` is the
        file that git stages into while it runs a pre-commit hook.
        """
        self.folder = folder
        self._or_nothing, self._seconds = or_nothing, seconds
        places = {"GIT_WORK_TREE": top, "GIT_INDEX_FILE": index}
        self._places = {name: str(place) for name, place in places.items() if place}

    def output(self, *args: str, stdin: bytes | str = b"") -> bytes:
        """What a command prints."""
        return self._answer(args, stdin) or b""

    def text(self, *args: str, stdin: bytes | str = b"") -> str:
        """What a command prints, as text without the blanks at its ends."""
        return self.output(*args, stdin=stdin).decode("utf-8", "replace").strip()

    def fields(self, *args: str, stdin: bytes | str = b"") -> list[str]:
        """What a command prints under `-z`, which is added. Paths are spelt as the system's calls take them."""
        return os.fsdecode(self.output(args[0], "-z", *args[1:], stdin=stdin)).split("\0")[:-1]

    def says_yes(self, *args: str) -> bool:
        """The answer of a command that gives it by its exit status, such as `merge-base --is-ancestor`."""
        return self._answer(args, b"") is not None

    def object_named(self, name: str) -> str:
        """The hash of what git knows by a name such as `HEAD:./a.py`. Empty if there is no such thing."""
        return "" if "\0" in name else self.text("rev-parse", "-q", "--verify", "--end-of-options", name)

    def commit_named(self, name: str) -> str:
        """The hash of the commit that a branch, a tag or the start of a hash means. Empty if there is none."""
        return self.object_named(f"{name}^{{commit}}")

    def blob(self, name: str) -> bytes | None:
        """The bytes of the file that git knows by a hash or a name such as `HEAD:./a.py`. None if it cannot give it."""
        with suppress(GitError):
            return self._answer(("cat-file", "blob", name), b"")
        return None

    def blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """`blob` for many names, in one run of git. Here only a name that means no file gives None."""
        if not names:
            return []
        lines = "".join("\n" if re.search(r"[\0\r\n]", name) else f"{name}\n" for name in names)
        answer = io.BytesIO(self.output("cat-file", "--batch", stdin=lines))
        blobs = []
        for _ in names:  # each has a line, then its bytes and a line break unless it is missing
            header = _OBJECT_HEADER.fullmatch(answer.readline())
            data = answer.read(int(header[2]) + 1)[:-1] if header else None
            blobs.append(data if header and header[1] == b"blob" else None)
        return blobs

    def reflog(self, ref: str, form: str, *options: str) -> list[str]:
        """A line in this `--format` for each entry of a ref's log, newest first. `%gd` ends in `@{SECONDS}`."""
        arguments = "log", "--walk-reflogs", "--date=unix", f"--format={form}", *options, ref, "--"
        return self.output(*arguments).decode("utf-8", "replace").splitlines()

    def untracked(self, *options: str) -> list[str]:
        """The files that git neither tracks nor ignores. A clone inside is one path, which ends in a slash."""
        return self.fields("ls-files", "--others", "--exclude-standard", *options)

    def not_checked_out(self, *paths: str) -> list[str]:
        """The tracked files, or those under some paths, that git was told to pass over, as in a sparse checkout."""
        return [entry[2:] for entry in self.fields("ls-files", "-t", "--", *paths) if entry.startswith("S ")]

    def ignored(self, paths: Iterable[str], *options: str) -> list[str]:
        """Those of the paths that git ignores. A tracked one is not ignored, unless `--no-index` is an option."""
        return self.fields("check-ignore", "--stdin", *options, stdin=_with_nulls(paths))

    def filtered(self, paths: Sequence[str]) -> list[str]:
        """Those of the files that git stores through a filter, such as git-lfs or git-crypt, and so not as they are."""
        if not paths or not any(key.startswith("filter.") for _, key, _ in self._settings):
            return []
        fields = self.fields("check-attr", "--stdin", "filter", stdin=_with_nulls(paths))
        return [path for path, value in zip(fields[::3], fields[2::3], strict=True) if value not in _NO_FILTER]

    def setting(self, key: str) -> str:
        """The value of a `core.*` setting, or empty. A yes or a no is `true` or `false`, however it was written."""
        return next((value for _, name, value in reversed(self._settings) if name == key.lower()), "")

    @property
    def own_filter_keys(self) -> list[str]:
        """The repository's own settings for content filters. These are never run, unlike the user's."""
        return [key for scope, key, _ in self._settings if key.startswith("filter.") and scope not in _USERS_SCOPES]

    def refusal(self) -> str:
        """Says why git cannot read the repository, with the remedy. Empty if it can."""
        try:
            _check_version()
            self._run(("rev-parse", "--git-dir"), b"")
        except GitError as error:
            return str(error)
        return ""

    @functools.cached_property
    def _settings(self) -> list[tuple[str, str, str]]:
        """The scope, key and value of each `core.*` and `filter.*` setting. The last of a key counts."""
        asked = "config", "-z", "--show-scope", "--type=bool-or-str", "--get-regexp", r"^(core|filter)\."
        fields = os.fsdecode(self._run(asked, b"") or b"").split("\0")[:-1]
        entries = (entry.partition("\n") for entry in fields[1::2])
        return [(scope, key, value) for scope, (key, _, value) in zip(fields[::2], entries, strict=True)]

    def _answer(self, args: tuple[str, ...], stdin: bytes | str) -> bytes | None:
        try:
            return self._run(args, os.fsencode(stdin))
        except GitError:
            if self._or_nothing:
                return None
            raise

    def _run(self, args: tuple[str, ...], stdin: bytes) -> bytes | None:
        """What git printed, or None for a no."""
        environment = _environment() | self._places
        if _WORDS_THAT_RUN_FILTERS.intersection(args):
            _check_version()
            environment |= _blanking(self.own_filter_keys, args[0])
        done = _start(_command(self.folder, args), environment, stdin, self._seconds)
        if done.returncode == 0:
            return done.stdout
        if done.returncode == 1 and args[0] in _SAYING_NO:
            return None
        _check_version()
        raise GitError(_reason(done.stderr) or f"git {args[0]} failed with status {done.returncode}")


def _with_nulls(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _start(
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
        found = re.search(rb"(\d+)\.(\d+)", _start(["git", "--version"], _environment(), b"", _SECONDS).stdout)
        if found and (int(found[1]), int(found[2])) < _OLDEST_GIT:
            raise GitError(f"git {found[0].decode()} is too old; install {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later")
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


def _blanking(keys: list[str], command: str) -> dict[str, str]:
    """Variables that blank the repository's own content filters, which git runs whenever it reads a changed file.

    git-lfs stores each version that it is shown, so it too is blanked, except where it tells whether a file changed.
    """
    if command in ("blame", "diff", "hash-object", "ls-files"):
        keys += ["filter.lfs.clean", "filter.lfs.process", "filter.lfs.required"]
    blanks = {"GIT_CONFIG_COUNT": str(len(keys))}
    for number, key in enumerate(keys):
        blanks |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return blanks
