"""The rules of `ridgeline seal`: what each verb changes, and when it needs a person."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from ..layers.night.log import start_log
from ..layers.perimeter.admission import Perimeter
from ..layers.request import Name, Request
from ..layers.seals.manifest import (
    EMPTY_MANIFEST,
    MANIFEST,
    MAX_SEALED_FILES,
    Manifest,
    Seals,
    accept,
    digest_of,
    keep_copy,
    read_accepted,
    read_manifest,
    read_seals,
)
from ..layers.seals.update import (
    can_be_sealed,
    changing_seals,
    files_at,
    project_path,
    put_back,
    read_for_sealing,
    sealed_bytes,
    write_manifest,
)
from ..vaults.errors import BadInputError, RefusedError
from ..vaults.git import Git
from ..vaults.journal.store import Journal
from ..vaults.settings import load_settings
from .config_integrity import (
    configures_tests,
    find_configuration,
    is_new_configuration,
    may_configure_tests,
    sealed_configuration,
)
from .human_lock import require_person
from .replies import BrokenSeal, SealReport


class SealRequest(Request):
    """Asks to change, restore or check seals."""

    verb: Literal["add", "remove", "check", "accept", "restore"] = "add"
    paths: list[Name] = Field([], max_length=MAX_SEALED_FILES)
    tests: bool = False
    """All the test configuration, beside `paths`."""


def change_seals(home: Path, root: Path, journal: Journal, request: SealRequest) -> SealReport:
    """Carries out a request, then checks every seal."""
    done: list[str] = []
    if request.verb != "check":
        change = {"add": _add, "remove": _remove, "accept": _accept, "restore": _restore}[request.verb]
        with changing_seals(home, root):
            done = change(home, read_seals(home, root), request)
    seals = read_seals(home, root)
    if request.verb != "check" and seals.manifest.files:  # the night anchors them
        start_log(home, journal)
    notes = _caveats(seals, request) if request.verb == "add" else []
    broken = [BrokenSeal(**breach._asdict()) for breach in seals.breaches()]
    return SealReport(done=done, sealed=sorted(seals.manifest.files), broken=broken, notes=notes)


def _add(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    """Seals files. It takes a person to change a digest, or to admit test configuration that appeared later."""
    root, before = seals.root, seals.manifest
    perimeter = Perimeter(root, load_settings(root))
    paths, unsealable = _paths_to_seal(perimeter, request)
    if len({*paths, *before.files}) > MAX_SEALED_FILES:
        raise BadInputError(f"at most {MAX_SEALED_FILES:,} files can be sealed; name fewer")

    needs_person = seals.fault is not None or any(is_new_configuration(seals, path) for path in unsealable)
    digests = {}
    for path in paths:
        data = read_for_sealing(perimeter, path)
        digests[path] = digest_of(data)
        is_reseal = path in before.files and before.files[path] != digests[path]
        if is_reseal or (configures_tests(path, data) and is_new_configuration(seals, path)):
            needs_person = True
    if needs_person:
        require_person(home, root, request.terminal, "seal")

    for path, digest in digests.items():
        if keep_copy(home, read_for_sealing(perimeter, path)) != digest:
            raise RefusedError(f"{path} changed while it was being sealed; seal it again when it is at rest")
    files = {**before.files, **digests}
    is_first_configuration = any(map(may_configure_tests, digests)) and not sealed_configuration(seals)
    tolerated = find_configuration(root) if is_first_configuration else before.unsealed
    write_manifest(home, root, Manifest(files, tuple({*tolerated, *unsealable} - files.keys())))
    changed = [path for path, digest in digests.items() if before.files.get(path) != digest]
    return [f"resealed {path}" if path in before.files else f"sealed {path}" for path in changed]


def _paths_to_seal(perimeter: Perimeter, request: SealRequest) -> tuple[list[str], list[str]]:
    """Returns the files to seal, and the test configuration that `--tests` has to pass over."""
    paths, unsealable = [], []
    for written in request.paths:
        paths += files_at(perimeter, project_path(perimeter.root, request.cwd, written))
    if request.tests:
        for path in find_configuration(perimeter.root):
            if can_be_sealed(perimeter, path):
                paths.append(path)
            else:
                unsealable.append(path)
    if not paths:
        raise BadInputError("there is no test configuration here to seal" if request.tests else "name a file to seal")
    return paths, unsealable


def _caveats(seals: Seals, request: SealRequest) -> list[str]:
    """Warns of test configuration that is still unsealed, and of sealed files that git ignores."""
    notes = []
    unsealed = [path for path in seals.manifest.unsealed if os.path.lexists(seals.root / path)]
    if unsealed:
        hint = f"`ridgeline seal {unsealed[0]}` says why" if request.tests else "`ridgeline seal --tests` seals all"
        notes.append(f"other test configuration, such as {unsealed[0]}, is not sealed; {hint}")
    if ignored := Git(seals.root, or_nothing=True).ignored([MANIFEST, *seals.manifest.files]):
        notes.append(f"git ignores {ignored[0]}, so a clone and CI will lack it; commit it with `git add -f`")
    return notes


def _remove(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    """Unseals files, which always takes a person."""
    paths = _named_seals(seals, request)
    if not paths:
        raise BadInputError("name a sealed file to unseal")
    require_person(home, seals.root, request.terminal, "seal")
    files = {path: digest for path, digest in seals.manifest.files.items() if path not in paths}
    tolerated = set()
    if any(map(may_configure_tests, files)):  # G1 stays on, and must not take these for new configuration
        tolerated.update(seals.manifest.unsealed)
        tolerated.update(path for path in paths if may_configure_tests(path) and os.path.lexists(seals.root / path))
    write_manifest(home, seals.root, Manifest(files, tuple(sorted(tolerated))))
    return [f"unsealed {path}" for path in paths]


def _accept(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    """Puts the project's manifest in force in place of the accepted one, which takes a person."""
    if not seals.fault:
        return []
    try:
        written = read_manifest(seals.root) or EMPTY_MANIFEST
    except (OSError, ValueError):
        raise RefusedError(f"it cannot be accepted: {seals.fault}") from None
    require_person(home, seals.root, request.terminal, "seal")
    before = EMPTY_MANIFEST
    with suppress(OSError, ValueError):
        before = read_accepted(home, seals.root) or EMPTY_MANIFEST
    accept(home, seals.root, written)
    return [
        f"accepted the seal of {path}" if path in written.files else f"accepted the unsealing of {path}"
        for path in sorted(before.differences(written))
    ]


def _restore(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    """Puts sealed bytes back. It needs no person: it only goes back to what one accepted, and loses nothing."""
    contents, failures = [], []
    if seals.fault:
        with suppress(OSError, ValueError):
            if accepted := read_accepted(home, seals.root):
                contents.append((MANIFEST, accepted.encode()))
                seals = seals._replace(manifest=accepted)
    paths = _named_seals(seals, request) if request.paths or request.tests else sorted(seals.manifest.files)
    for path in filter(seals.breach_of, paths):
        data = sealed_bytes(home, seals.root, path, seals.manifest.files[path])
        if data is None:
            failures.append(
                f"not restored {path}: no copy here or at HEAD is the sealed one; take it from git's history"
            )
        else:
            contents.append((path, data))
    done = [
        f"restored {path}; what it held is in {backup}" if backup else f"restored {path}"
        for path, backup in put_back(home, seals.root, contents)
    ]
    return done + failures


def _named_seals(seals: Seals, request: SealRequest) -> list[str]:
    """Lists the sealed files that a request names, one by one or by their folder."""
    paths = set(sealed_configuration(seals) if request.tests else ())
    for written in request.paths:
        place = project_path(seals.root, request.cwd, written)
        matches = [path for path in seals.manifest.files if not place or f"{path}/".startswith(f"{place}/")]
        if not matches:
            raise BadInputError(f"{written} is not sealed; `ridgeline seal --check --json` lists what is")
        paths.update(matches)
    return sorted(paths)
