"""The `guard` channel's action for seals."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ...guards.config_integrity import (
    configures_tests,
    find_configuration,
    is_newcomer,
    may_configure_tests,
    sealed_configuration,
)
from ...guards.edit.check import is_never_opened
from ...guards.human_lock import require_person
from ...layers.night.log import start_log
from ...layers.perimeter.admission import Admitted, Perimeter, Skipped
from ...layers.perimeter.release import WITHHELD_NOTE, release
from ...layers.reply import Reply, note_lines
from ...layers.seals.manifest import (
    MANIFEST,
    MAX_SEALED_FILES,
    NOTHING,
    Manifest,
    Seals,
    accept,
    cause_of,
    digest_of,
    is_sealable,
    keep_copy,
    read_accepted,
    read_file,
    read_manifest,
    read_seals,
)
from ...layers.seals.update import changing_seals, put_back, sealed_bytes, write_manifest
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.git import run_git
from ...vaults.settings import load_settings
from ..context import Action, Actions, RequestContext
from ..requests import Name, Request


class SealRequest(Request):
    verb: Literal["add", "remove", "check", "accept", "restore"] = "add"
    paths: list[Name] = Field([], max_length=MAX_SEALED_FILES)
    tests: bool = False
    """All the test configuration, beside `paths`."""


class Broken(BaseModel):
    path: str
    problem: str
    remedy: str


class SealReport(Reply):
    done: list[str]
    sealed: list[str]
    broken: list[Broken]
    notes: list[str]

    def as_text(self) -> str:
        broken = [f"FAIL {each.path} {each.problem}: {each.remedy}" for each in self.broken]
        total = f"{counted(len(self.sealed), 'sealed file')}, {'all intact' if not broken else 'and the check fails'}"
        closing = total if self.sealed or broken else "nothing is sealed"
        return "\n".join(map(one_line, [*self.done, *broken, closing, *note_lines(self.notes)]))

    def exit_code(self) -> int:
        return int(bool(self.broken))


def seal(context: RequestContext, request: SealRequest) -> SealReport:
    """Whatever was asked, the reply ends with the check."""
    home, root = context.pool.home, context.project.root
    done: list[str] = []
    if request.verb != "check":
        with changing_seals(home, root):
            act = {"add": _add, "remove": _remove, "accept": _accept, "restore": _restore}[request.verb]
            done = act(home, read_seals(home, root), request)
    seals = read_seals(home, root)
    if request.verb != "check" and seals.manifest.files:  # the night anchors them
        start_log(home, context.project.journal, root)
    notes = _caveats(seals, request) if request.verb == "add" else []
    broken = [Broken(**breach._asdict()) for breach in seals.breaches()]
    return SealReport(done=done, sealed=sorted(seals.manifest.files), broken=broken, notes=notes)


def path_in(root: Path, cwd: Path | None, written: str) -> str:
    """From the asker's folder if that is in the project, unless the file is only found from the root."""
    if "\0" in written:
        raise BadInputError("a path cannot hold a NUL character")
    bases = [cwd, root] if cwd and Path(os.path.realpath(cwd)).is_relative_to(root) else [root, cwd]
    files = [Path(os.path.abspath(base / os.path.expanduser(written))) for base in bases if base]
    files = [
        Path(os.path.realpath(file if file.is_dir() else file.parent), "" if file.is_dir() else file.name)
        for file in files
    ]
    if not (inside := [file for file in files if file.is_relative_to(root)]):
        raise BadInputError(f"{written} is outside the project {root}; name its project with --root")
    return "/".join(next(filter(os.path.lexists, inside), inside[0]).relative_to(root).parts)


def _add(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    root, before = seals.root, seals.manifest
    perimeter = Perimeter(root, load_settings(root))
    paths = [path for written in request.paths for path in _files_at(perimeter, path_in(root, request.cwd, written))]
    configuration = find_configuration(root) if request.tests else []
    left_out = [path for path in configuration if not _can_be_sealed(perimeter, path)]
    paths += [path for path in configuration if path not in left_out]
    if not paths:
        raise BadInputError("there is no test configuration here to seal" if request.tests else "name a file to seal")
    if len({*paths, *before.files}) > MAX_SEALED_FILES:
        raise BadInputError(f"at most {MAX_SEALED_FILES:,} files can be sealed; name fewer")
    digests, needs_person = {}, seals.fault is not None or any(is_newcomer(seals, path) for path in left_out)
    for path in paths:
        digests[path] = digest_of(data := _content(perimeter, path))
        needs_person |= before.files.get(path, digests[path]) != digests[path]
        needs_person |= configures_tests(path, data) and is_newcomer(seals, path)
    if needs_person:
        require_person(home, root, request.terminal, "seal")
    for path, digest in digests.items():
        if keep_copy(home, _content(perimeter, path)) != digest:
            raise RefusedError(f"{path} changed while it was being sealed; seal it again when it is at rest")
    is_first = any(map(may_configure_tests, digests)) and not sealed_configuration(seals)
    files = {**before.files, **digests}
    unsealed = {*(find_configuration(root) if is_first else before.unsealed), *left_out} - files.keys()
    write_manifest(home, root, Manifest(files, tuple(unsealed)))
    changed = [path for path, digest in digests.items() if before.files.get(path) != digest]
    return [f"{'resealed' if path in before.files else 'sealed'} {path}" for path in changed]


def _caveats(seals: Seals, request: SealRequest) -> list[str]:
    notes = []
    if left := [path for path in seals.manifest.unsealed if os.path.lexists(seals.root / path)]:
        why = f"`ridgeline seal {left[0]}` says why" if request.tests else "`ridgeline seal --tests` seals all"
        notes.append(f"other test configuration, such as {left[0]}, is not sealed; {why}")
    named = "\0".join([MANIFEST, *seals.manifest.files]).encode()
    if ignored := run_git(seals.root, "check-ignore", "-z", "--stdin", stdin=named):
        first = os.fsdecode(ignored).partition("\0")[0]
        notes.append(f"git ignores {first}, so a clone and CI will lack it; commit it with `git add -f`")
    return notes


def _can_be_sealed(perimeter: Perimeter, path: str) -> bool:
    try:
        _content(perimeter, path)
    except RidgelineError:
        return False
    return True


def _files_at(perimeter: Perimeter, path: str) -> list[str]:
    """A folder stands for the files in it that are indexed."""
    if not (perimeter.root / path).is_dir():
        return [path]
    if not (found := [each for each in perimeter.scan().admitted if not path or each.startswith(f"{path}/")]):
        raise BadInputError(f"{path or '.'} holds no indexed file; name the files to seal")
    return found


def _content(perimeter: Perimeter, path: str) -> bytes:
    closed = RefusedError(f"{path} is DO_NOT_EXTRACT, so neither its digest nor a copy may be kept; leave it out")
    if is_never_opened(perimeter, path):
        raise closed
    if not is_sealable(path):
        raise BadInputError(f"{path} cannot be sealed: it is git's, ours, or has a name that not every system allows")
    try:
        data = read_file(perimeter.root, path)
    except OSError as error:
        raise BadInputError(f"{path} cannot be sealed ({cause_of(error)}); name a plain file") from None
    opened = release(Admitted(path, None, 0, "", 0), data, perimeter.default_tier, structure=False)
    if isinstance(opened, Skipped) and opened.reason == WITHHELD_NOTE:
        raise closed
    return data


def _remove(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    if not (chosen := _chosen(seals, request)):
        raise BadInputError("name a sealed file to unseal")
    require_person(home, seals.root, request.terminal, "seal")
    files = {path: digest for path, digest in seals.manifest.files.items() if path not in chosen}
    left = [path for path in chosen if may_configure_tests(path) and os.path.lexists(seals.root / path)]
    unsealed = sorted({*seals.manifest.unsealed, *left}) if any(map(may_configure_tests, files)) else []
    write_manifest(home, seals.root, Manifest(files, tuple(unsealed)))
    return [f"unsealed {path}" for path in chosen]


def _accept(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    if not seals.fault:
        return []
    try:
        written = read_manifest(seals.root) or NOTHING
    except (OSError, ValueError):
        raise RefusedError(f"it cannot be accepted: {seals.fault}") from None
    require_person(home, seals.root, request.terminal, "seal")
    before = NOTHING
    with suppress(OSError, ValueError):
        before = read_accepted(home, seals.root) or NOTHING
    accept(home, seals.root, written)
    differing = sorted(before.differences(written))
    return [f"accepted {'the seal' if path in written.files else 'the unsealing'} of {path}" for path in differing]


def _restore(home: Path, seals: Seals, request: SealRequest) -> list[str]:
    """Needs no person: it only goes back to what one accepted, and loses nothing."""
    contents, lost = [], []
    if seals.fault:
        with suppress(OSError, ValueError):
            if accepted := read_accepted(home, seals.root):
                contents.append((MANIFEST, accepted.encode()))
                seals = seals._replace(manifest=accepted)
    for path in _chosen(seals, request) if request.paths or request.tests else sorted(seals.manifest.files):
        if not seals.breach_of(path):
            continue
        if (data := sealed_bytes(home, seals.root, path, seals.manifest.files[path])) is None:
            lost.append(f"not restored {path}: no copy here or at HEAD has its digest; take it from git's history")
        else:
            contents.append((path, data))
    restored = put_back(home, seals.root, contents)
    return [f"restored {path}{f'; what it held is in {kept}' if kept else ''}" for path, kept in restored] + lost


def _chosen(seals: Seals, request: SealRequest) -> list[str]:
    chosen = set(sealed_configuration(seals) if request.tests else ())
    for written in request.paths:
        place = path_in(seals.root, request.cwd, written)
        if not (found := [path for path in seals.manifest.files if not place or f"{path}/".startswith(f"{place}/")]):
            raise BadInputError(f"{written} is not sealed; `ridgeline seal --check --json` lists what is")
        chosen.update(found)
    return sorted(chosen)


ACTIONS: Actions = {"seal": Action(SealRequest, seal)}
