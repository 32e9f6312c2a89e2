"""Which projects have their hooks switched off. It is the user's own choice, so it is kept out of the project."""

from pathlib import Path

from .locations import index_file
from .state import private_folder, write_atomically


def hooks_are_off(home: Path, root: Path) -> bool:
    return _mark(home, root).exists()


def switch_hooks(home: Path, root: Path, *, off: bool) -> None:
    mark = _mark(home, root)
    if off:
        private_folder(home, mark.parent.name)
        write_atomically(mark, bytes(root))
    else:
        mark.unlink(missing_ok=True)


def _mark(home: Path, root: Path) -> Path:
    return home / "hooks-off" / index_file(home, root).parent.name
