"""Changes seals: reads the files to seal, writes the manifest, anchors it in git, and puts sealed bytes back.

Whether a person is needed is for the caller to settle first. After a kill or on a full disk, either the old seals or
the new ones hold.

The anchor is a git ref of our own, which gets the seals and the journal's head each night on which either has changed.
No branch, index or tree is touched, and an ordinary push leaves the ref behind. `git log -p REF` shows the history, and
says when the journal stopped holding an earlier head.
"""

import json
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.git import Git, GitError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.journal.chain import Head
from ...vaults.journal.store import Journal
from ...vaults.roots import common_git_folder, git_folder_of, key_of, top_level
from ...vaults.state import private_folder, remove_drafts, taking_turns, write_atomically
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Admitted, Skipped
from ..perimeter.release import release
from .manifest import (
    EMPTY_MANIFEST,
    MANIFEST,
    Manifest,
    NewerFormatError,
    accepted_file,
    announced_file,
    cause_of,
    copy_file,
    digest_of,
    is_sealable,
    read_accepted,
    read_file,
    read_manifest,
)

_DEFAULT_MODE = 0o666  # less the umask, as an editor would make it

_HEAD_FILE = "journal-head.json"
_STORE = "hash-object", "-w", "--stdin"
_MESSAGE = "Anchor the seals and the journal"
_REWRITTEN = "The journal no longer holds the head that was anchored before: it was recovered, replaced or rewritten."


class Restored(NamedTuple):
    """A file that was put back."""

    path: str
    backup: Path | None
    """Where what stood in its place is kept."""


@contextmanager
def changing_seals(home: Path, root: Path) -> Iterator[None]:
    """Holds the lock on a project's seals.

    One change at a time, across processes: each reads the manifest before it writes one.
    """
    with taking_turns(private_folder(home, "seals", key_of(root)) / "seals.lock", "changing the seals"):
        _read_if_usable(lambda: read_accepted(home, root), accepted_file(home, root))
        _settle_interrupted_change(home, root, _read_if_usable(lambda: read_manifest(root), MANIFEST))
        yield


def write_manifest(home: Path, root: Path, manifest: Manifest) -> None:
    """Writes a manifest and puts it in force."""
    write_atomically(announced_file(home, root), manifest.encode())
    if manifest.files:
        _write_in_project(_prepare_path(root, MANIFEST), manifest.encode(), _DEFAULT_MODE)
    elif os.path.lexists(root / MANIFEST):
        _prepare_path(root, MANIFEST).unlink()
        with suppress(OSError):
            (root / MANIFEST).parent.rmdir()
    announced_file(home, root).replace(accepted_file(home, root))


def sealed_bytes(home: Path, root: Path, path: str, digest: str) -> bytes | None:
    """Finds the content that has a seal's digest, in our copy or at git's HEAD. None if neither has it."""
    with suppress(OSError):
        if digest_of(data := copy_file(home, digest).read_bytes()) == digest:
            return data
    committed = Git(root).blob(f"HEAD:./{path}")
    return committed if committed is not None and digest_of(committed) == digest else None


def put_back(home: Path, root: Path, contents: Iterable[tuple[str, bytes]]) -> list[Restored]:
    """Writes sealed content into the project.

    What stands in a file's place is kept first, and if it cannot be, the file is left as it is.
    """
    batch = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    done = []
    for path, data in contents:
        file, backup, mode = _prepare_path(root, path), None, None
        if os.path.lexists(file):
            status = file.lstat()
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
                raise RefusedError(f"{path} is no longer a file; move it away, then restore again")
            *folders, name = path.split("/")
            backup = private_folder(home, "seals", key_of(root), "drifted", batch, *folders) / name
            if stat.S_ISLNK(status.st_mode):
                backup.symlink_to(os.readlink(file))
            else:
                write_atomically(backup, file.read_bytes())
                mode = stat.S_IMODE(status.st_mode)
        _write_in_project(file, data, _DEFAULT_MODE if mode is None else mode)
        if mode is not None:
            file.chmod(mode)
        done.append(Restored(path, backup))
    return done


def project_path(root: Path, cwd: Path | None, written: str) -> str:
    """Turns a path as the user wrote it into one relative to the project's root.

    It is read from the user's folder if that is in the project, unless the file is only found from the root.
    """
    if "\0" in written:
        raise BadInputError("a path cannot hold a NUL character")
    cwd_is_inside = cwd and Path(os.path.realpath(cwd)).is_relative_to(root)
    bases = [cwd, root] if cwd_is_inside else [root, cwd]
    candidates = [_resolve_folders(base / os.path.expanduser(written)) for base in bases if base]
    inside = [file for file in candidates if file.is_relative_to(root)]
    if not inside:
        raise BadInputError(f"{written} is outside the project {root}; name its project with --root")
    file = next(filter(os.path.lexists, inside), inside[0])
    return "/".join(file.relative_to(root).parts)


def files_at(perimeter: Perimeter, path: str) -> list[str]:
    """Lists the files that a path stands for: itself, or the indexed files in it if it is a folder."""
    if not (perimeter.root / path).is_dir():
        return [path]
    files = [file for file in perimeter.scan().admitted if not path or file.startswith(f"{path}/")]
    if not files:
        raise BadInputError(f"{path or '.'} holds no indexed file; name the files to seal")
    return files


def is_never_opened(perimeter: Perimeter, path: str) -> bool:
    """Whether a file is in the strictest tier. One that is only left out of the index may be checked and sealed."""
    admission = perimeter.admit(path)
    return isinstance(admission, Skipped) and admission.cause.is_do_not_extract


def read_for_sealing(perimeter: Perimeter, path: str) -> bytes:
    """Reads a file that is to be sealed, or raises an error that says why it cannot be."""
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
    if isinstance(opened, Skipped) and opened.cause is SkipCause.TIER_FRONT_MATTER:
        raise closed
    return data


def can_be_sealed(perimeter: Perimeter, path: str) -> bool:
    """Whether `read_for_sealing` accepts the file."""
    try:
        read_for_sealing(perimeter, path)
    except RidgelineError:
        return False
    return True


def write_anchor(root: Path, manifest: Manifest, journal: Journal) -> str | None:
    """Commits an anchor if something changed, and returns the latest. None outside git, or with nothing to anchor."""
    if (ref := anchor_ref(root)) is None:
        return None
    git, head, last = Git(root), journal.head(), Git(root, or_nothing=True).object_named(ref)
    if not (last or manifest.files or head.seq):
        return None
    files = {_HEAD_FILE: f"{json.dumps(head._asdict())}\n".encode(), "seals.json": manifest.encode()}
    try:
        blobs = {name: git.text(*_STORE, "--no-filters", stdin=data) for name, data in files.items()}
        tree = git.text("mktree", stdin="".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items()))
        if last and tree == git.object_named(f"{last}^{{tree}}"):
            return last
        commit = git.text(*_STORE, "-t", "commit", stdin=_commit_text(root, journal, tree, last))
        git.output("update-ref", "--no-deref", ref, commit, last)
    except GitError as error:
        raise RefusedError(f"the anchor was not written; {error}") from error
    return commit


def anchor_ref(root: Path) -> str | None:
    """Names the ref that holds a project's anchors.

    Each worktree has its own seals, so its own ref. None outside git.
    """
    top = top_level(root)
    git_folder = git_folder_of(top) if top else None
    if top is None or git_folder is None:
        return None
    checkout = "main" if git_folder == common_git_folder(root) else f"worktree-{git_folder.name}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", "-".join([checkout, *root.relative_to(top).parts]))
    return f"refs/ridgeline/anchors/{name}"


def anchored_head(root: Path) -> Head:
    """Reads the journal's head from the last anchor: that of an empty journal if there is none."""
    ref = anchor_ref(root)
    try:
        record = json.loads((ref and Git(root).blob(f"{ref}:{_HEAD_FILE}")) or b"")
        return Head(int(record["seq"]), str(record["hash"]))
    except (ValueError, LookupError, TypeError):
        return Head()


def _resolve_folders(path: Path) -> Path:
    """Follows the links among a path's folders, but not a last part that links to a file."""
    path = Path(os.path.abspath(path))
    if path.is_dir():
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def _read_if_usable(read: Callable[[], Manifest | None], name: object) -> Manifest | None:
    """Reads a manifest before a change.

    None for a damaged manifest, which a reseal or a restore mends. A later release's is never written over.
    """
    try:
        return read() or EMPTY_MANIFEST
    except NewerFormatError as error:
        raise BadInputError(f"{name} {error}; upgrade Ridgeline") from None
    except (OSError, ValueError):
        return None


def _settle_interrupted_change(home: Path, root: Path, written: Manifest | None) -> None:
    """Ends a change that was cut short if it reached the project, and else forgets it."""
    announced = announced_file(home, root)
    with suppress(FileNotFoundError):
        if written and announced.read_bytes() == written.encode():
            announced.replace(accepted_file(home, root))
        else:
            announced.unlink()


def _write_in_project(file: Path, data: bytes, mode: int) -> None:
    """Writes a file atomically. First clears the draft of a write that was killed, which git would offer to commit."""
    remove_drafts(file)
    write_atomically(file, data, mode)


def _prepare_path(root: Path, path: str) -> Path:
    """Makes the folders above a file. A link among them could lead the write out of the project."""
    folder = root
    for name in path.split("/")[:-1]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            raise RefusedError(f"{folder} is not a plain folder, so {path} is not written; move it away")
        folder.mkdir(exist_ok=True)
    return root / path


def _commit_text(root: Path, journal: Journal, tree: str, parent: str) -> str:
    """Written out, since `commit-tree` needs the user's name and may ask for their signing key."""
    author = f"Ridgeline <ridgeline@localhost> {int(journal.clock())} +0000"
    header = f"tree {tree}\nparent {parent}" if parent else f"tree {tree}"
    remark = "" if journal.holds(anchored_head(root)) else f"\n{_REWRITTEN}\n"
    return f"{header}\nauthor {author}\ncommitter {author}\n\n{_MESSAGE}\n{remark}"
