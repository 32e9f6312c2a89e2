"""Finds the files that a request names, and reads those that may be sealed."""

import os
from pathlib import Path

from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ..perimeter.admission import Admitted, Perimeter, Skipped
from ..perimeter.release import release
from ..skip_causes import SkipCause
from .manifest import cause_of, is_sealable, read_file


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


def _resolve_folders(path: Path) -> Path:
    """Follows the links among a path's folders, but not a last part that links to a file."""
    path = Path(os.path.abspath(path))
    if path.is_dir():
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)
