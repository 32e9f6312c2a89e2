"""Seals: which files are sealed, and whether they still match. A hook imports this, so it stays light.

The manifest is in the project, to be committed. The state folder keeps the last accepted one, and an exact copy of each
file. A new checkout accepts the first manifest whose files match it: so CI catches a changed file, but not a file and
its digest that were changed together.
"""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...vaults.roots import key_of
from ...vaults.state import private_folder, write_atomically
from ...vaults.tiers import holds_secrets
from ..perimeter.admitted import Admitted, read_admitted

MANIFEST = ".ridgeline/seals.json"
FORMAT = 1
MAX_SEALED_FILES = 5000
RESTORE = "ridgeline seal --restore"

_BINARY_PROBE = 8000  # as far as git looks before it converts line ends
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_NOT_IN_A_PATH = re.compile(r"[\x00-\x1f\\\ud800-\udfff]|^[A-Za-z]:")
_AFTER_A_PULL = "if a pull or a checkout did this, run `ridgeline seal --accept` at a terminal"
_PUT_BACK = f"`{RESTORE}` puts the accepted one back"


class Manifest(NamedTuple):
    """The list of a project's seals."""

    files: Mapping[str, str]
    """The digest of each path."""
    unsealed: tuple[str, ...] = ()
    """Test configuration that was there when the first was sealed. Any other has appeared since."""

    def encode(self) -> bytes:
        """Writes the manifest as JSON. One line a file, in order, so that two branches' seals merge."""
        record = {"format": FORMAT, "files": dict(sorted(self.files.items())), "unsealed": sorted(self.unsealed)}
        return f"{json.dumps(record, indent=2, ensure_ascii=False)}\n".encode()

    def differences(self, other: "Manifest") -> set[str]:
        """The paths that the two do not seal alike."""
        return {path for path, _ in self.files.items() ^ other.files.items()}


EMPTY_MANIFEST = Manifest({})


class Breach(NamedTuple):
    """A broken seal or a faulty manifest, with what to do about it."""

    path: str
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.path} {self.problem}: {self.remedy}"


class Seals(NamedTuple):
    """The seals that are in force in a project."""

    root: Path
    manifest: Manifest
    """What is in force. Where the project's manifest and the accepted one disagree, the accepted one is."""
    fault: Breach | None = None
    """What is wrong with the manifest itself."""

    def breach_of(self, path: str) -> Breach | None:
        """Reads the sealed file and computes its digest again."""
        if_meant = "`ridgeline seal --remove PATH` at a terminal unseals it"
        try:
            if digest_of(read_file(self.root, path)) == self.manifest.files[path]:
                return None
            problem, if_meant = "has changed since it was sealed", "`ridgeline seal PATH` at a terminal reseals it"
        except (FileNotFoundError, NotADirectoryError):
            problem = "is sealed but missing"
        except OSError as error:
            problem = f"is sealed but cannot be read ({cause_of(error)})"
        return Breach(path, problem, f"`{RESTORE}` puts it back, or {if_meant}")

    def breaches(self, paths: Iterable[str] | None = None) -> list[Breach]:
        """Lists what is broken: first the manifest, then each of `paths`, which by default is every sealed file."""
        found = map(self.breach_of, sorted(self.manifest.files if paths is None else paths))
        return [breach for breach in (self.fault, *found) if breach]


class NewerFormatError(ValueError):
    """A manifest was written by a later release."""


def digest_of(data: bytes) -> str:
    """Computes a seal's digest. Text is hashed with LF line ends, so a checkout that converts them changes nothing."""
    plain = data if b"\0" in data[:_BINARY_PROBE] else data.replace(b"\r\n", b"\n")
    return f"sha256:{hashlib.sha256(plain).hexdigest()}"


def read_seals(home: Path, root: Path) -> Seals:
    """Works out which seals are in force.

    Never raises. The first manifest that is seen in a checkout is accepted, if its files match it.
    """
    try:
        accepted, fault = read_accepted(home, root), None
    except (OSError, ValueError) as error:
        remedy = "check the project's manifest, then run `ridgeline seal --accept` at a terminal"
        accepted, fault = None, _manifest_breach(str(accepted_file(home, root)), error, remedy)
    try:
        written = read_manifest(root)
    except (OSError, ValueError) as error:
        remedy = _PUT_BACK if accepted else "take it from git again, or seal the files anew at a terminal"
        return Seals(root, accepted or EMPTY_MANIFEST, _manifest_breach(MANIFEST, error, remedy))
    if accepted is None:
        seals = Seals(root, written or EMPTY_MANIFEST, fault)
        if written and not fault:
            _accept_if_intact(home, seals)
        return seals
    current = written or EMPTY_MANIFEST
    if current == accepted or _is_announced(home, root, current):
        return Seals(root, current)
    problem = f"is not the accepted one ({_describe_difference(accepted, written)})" if written else "was deleted"
    in_force = accepted._replace(files={**current.files, **accepted.files})
    return Seals(root, in_force, Breach(MANIFEST, problem, f"{_AFTER_A_PULL}; else {_PUT_BACK}"))


def read_manifest(root: Path) -> Manifest | None:
    """Reads the project's manifest. None if there is none. Raises OSError or ValueError if it cannot be used."""
    if not os.path.lexists(root / MANIFEST):
        return None
    return _parse_manifest(read_file(root, MANIFEST))


def read_accepted(home: Path, root: Path) -> Manifest | None:
    """Reads the last accepted manifest from the state folder. None if there is none."""
    try:
        return _parse_manifest(accepted_file(home, root).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_sealable(path: str) -> bool:
    """Whether a manifest may name this path: one inside the project that is portable and holds no secrets."""
    reserved = {"", ".", "..", ".git", ".ridgeline"}.intersection(path.lower().split("/"))
    return not (reserved or _NOT_IN_A_PATH.search(path) or holds_secrets(path))


def read_file(root: Path, path: str) -> bytes:
    """Reads a file of the project. Raises OSError for a link, a pipe or a file over the limit on size."""
    return read_admitted(root, Admitted(path, None, 0, "", 0))


def cause_of(error: OSError) -> str:
    """Says in a few words why a file could not be read."""
    return "it is a link" if error.errno == errno.ELOOP else error.strerror or str(error)


def accepted_file(home: Path, root: Path) -> Path:
    """Where the last accepted manifest of a checkout is kept."""
    return home / "seals" / key_of(root) / "accepted.json"


def announced_file(home: Path, root: Path) -> Path:
    """Where a change that is under way keeps its manifest.

    A change writes its manifest here, then in the project, and then makes this file the accepted one.
    """
    return accepted_file(home, root).with_name("announced.json")


def copy_file(home: Path, digest: str) -> Path:
    """Where the copy of a sealed file is kept.

    Copies go by their digest, so worktrees share them and a project that moves still finds them.
    """
    return home / "seals" / "copies" / digest.partition(":")[2]


def keep_copy(home: Path, data: bytes) -> str:
    """Stores a copy of a sealed file, and returns its digest."""
    digest = digest_of(data)
    file = copy_file(home, digest)
    with suppress(OSError):
        if file.read_bytes() == data:
            return digest
    private_folder(home, "seals", "copies")
    write_atomically(file, data)
    return digest


def accept(home: Path, root: Path, manifest: Manifest) -> None:
    """Makes `manifest` the one in force, with a copy of each file that matches it."""
    for path, digest in manifest.files.items():
        with suppress(OSError):  # the check names it
            if not copy_file(home, digest).exists() and digest_of(data := read_file(root, path)) == digest:
                keep_copy(home, data)
    private_folder(home, "seals", key_of(root))
    write_atomically(accepted_file(home, root), manifest.encode())


def _is_announced(home: Path, root: Path, manifest: Manifest) -> bool:
    """Whether a change wrote `manifest`: one that is under way, was cut short, or ended a moment ago."""
    for file in (announced_file(home, root), accepted_file(home, root)):
        with suppress(OSError):
            if file.read_bytes() == manifest.encode():
                return True
    return False


def _accept_if_intact(home: Path, seals: Seals) -> None:
    with suppress(OSError):  # a sandbox may not write the state folder; the manifest then stands alone
        if not any(map(seals.breach_of, seals.manifest.files)):
            accept(home, seals.root, seals.manifest)


@lru_cache(maxsize=16)  # every query reads the manifests, and they seldom change
def _parse_manifest(data: bytes) -> Manifest:
    """Parses and validates a manifest.

    Raises ValueError. A manifest may be a stranger's, so it can name nothing outside the root and no secret.
    """
    try:
        record = json.loads(data, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(
            "it has a merge conflict" if b"<<<<<<<" in data else f"line {error.lineno} is not JSON"
        ) from None
    if not isinstance(record, dict) or type(record.get("format")) is not int:
        raise ValueError("it has no format number")
    if record["format"] > FORMAT:
        raise NewerFormatError(f"has format {record['format']}, and this release reads up to {FORMAT}")
    files, unsealed = record.get("files"), record.get("unsealed", [])
    if not isinstance(files, dict) or not isinstance(unsealed, list) or len(files) > MAX_SEALED_FILES:
        raise ValueError(f"`files` must map at most {MAX_SEALED_FILES:,} paths to digests, and `unsealed` list paths")
    for path in (*files, *unsealed):
        if not isinstance(path, str) or not is_sealable(path):
            raise ValueError(f"{str(path)[:80]!r} is not a path that can be sealed")
    for path, digest in files.items():
        if not isinstance(digest, str) or not _DIGEST.fullmatch(digest):
            raise ValueError(f"the digest of {path} is not one")
    return Manifest(files, tuple(sorted(set(unsealed))))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("it names something twice")
    return record


def _manifest_breach(name: str, error: OSError | ValueError, remedy: str) -> Breach:
    if isinstance(error, NewerFormatError):
        return Breach(name, str(error), "upgrade Ridgeline")
    problem = f"cannot be read ({cause_of(error)})" if isinstance(error, OSError) else f"is damaged ({error})"
    return Breach(name, problem, remedy)


def _describe_difference(accepted: Manifest, written: Manifest) -> str:
    first, *others = sorted(accepted.differences(written) | (set(accepted.unsealed) ^ set(written.unsealed)))
    return f"they differ on {first} and {len(others)} more" if others else f"they differ on {first}"
