"""The one service that does the work. Every client calls it, so a rule holds on all of them."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import apsw
from pydantic import ValidationError

from ..layers.indexing.reindex import Progress
from ..layers.indexing.workers import Workers
from ..layers.reply import Reply
from ..layers.request import Request, TextRequest
from ..layers.text.display import one_line
from ..vaults.database import DAMAGE_ERRORS
from ..vaults.errors import BadInputError, RefusedError, RidgelineError, describe_fault, first_problem
from ..vaults.home import real_path
from ..vaults.index.location import index_file
from ..vaults.journal.pending import has_pending
from ..vaults.state import state_home
from .actions.table import CHANNELS, TRIAL_FILE, TRIAL_TEXT, Action
from .context import RequestContext
from .outcome import Outcome
from .project import Project
from .vault_pool import VaultPool

_LONGEST_ERROR = 600
_Result = TypeVar("_Result")
_log = logging.getLogger("ridgeline")


@dataclass(slots=True)
class _OpenProject:
    project: Project
    last_asked: float = 0.0
    users: int = 0


class Service:
    """Answers requests on every channel, and holds the open projects. Several threads may call it."""

    def __init__(self, *, resident: bool = False, home: Path | None = None, borrowed: Workers | None = None) -> None:
        """`home` takes the place of the user's state folder. `VaultPool` explains the others."""
        self.pool = VaultPool(home or state_home(), resident=resident, borrowed=borrowed)
        self.lacks_a_module = False
        """An import has failed, as it does once the install is being removed."""
        self._open: dict[Path, _OpenProject] = {}
        self._closing: set[Path] = set()
        self._lock = threading.Condition()
        """Guards the two above. Nothing is closed while it is held, since closing waits for other threads."""

    def call(self, channel: str, payload: dict[str, Any], progress: Progress | None = None) -> Outcome:
        """Answers one request, and never raises."""
        try:
            action, request = _parse_request(channel, payload)
            with self.using(request.root) as project:
                if not CHANNELS[channel].only_asks:
                    _take_in_pending(project)
                context = RequestContext(project, self.pool, progress, request.patience, self._try_channels)
                reply = _run_action(action, context, request)
                notices = _notices(project) if request.notices else ()
            return Outcome(reply.render(request.format), reply.exit_code(), notices=notices)
        except RidgelineError as error:
            return _failure(str(error), error.exit_code)
        except apsw.BusyError:
            return _failure("another process holds the index and does not let go; stop it, or try again", 1)
        except (OSError, apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError) as error:
            return _failure(f"{error}; check the free space and permissions of {self.pool.home}", 1)
        except ImportError as error:
            self.lacks_a_module = True
            _log.info("%s met %s", channel, describe_fault(error))
            return _failure(f"this install of Ridgeline is incomplete ({error}); install it again", 1)
        except Exception as error:
            _log.info("%s met %s", channel, describe_fault(error))
            _log.debug("in full:", exc_info=True)
            return _failure(f"a fault in Ridgeline ({error!r}); RIDGELINE_DEBUG=1 shows where", 1)

    def load_while_sweeping(self, root: Path) -> None:
        """Loads a project for searching, while a second process compares its files with the index.

        It is for a process that has one query to answer and has done nothing else. That query then needs to sweep only
        if a file has changed. It also meets and reports whatever goes wrong here.
        """

        def load() -> None:
            CHANNELS["query"].load("query")
            with project.searching():
                project.neighbours()

        with suppress(Exception), self.using(root) as project:
            if index_file(self.pool.home, project.root).exists():
                vault = self.pool.vault(project.root)
                vault.sweep_by(lambda: _in_a_fork(vault.survey, load))

    def project(self, root: Path) -> Project:
        """The project in a folder, opened if need be. To keep it from being unloaded, see `using`."""
        with self.using(root) as project:
            return project

    @contextmanager
    def using(self, root: Path) -> Iterator[Project]:
        """Opens a project and keeps it loaded until the block ends. If it is being closed, that is awaited first."""
        root = Path(real_path(root))
        if not os.path.isdir(root):
            raise BadInputError(f"{root} is not a folder; name one with --root")
        with self._lock:
            self._lock.wait_for(lambda: root not in self._closing)
            if root not in self._open:
                self._open[root] = _OpenProject(Project(root, self.pool))
            opened = self._open[root]
            opened.last_asked = time.monotonic()
            opened.users += 1
        try:
            yield opened.project
        finally:
            with self._lock:
                opened.users -= 1

    def loaded(self) -> list[Path]:
        """The roots of the open projects."""
        with self._lock:
            return sorted(self._open)

    def projects_by_use(self) -> list[Project]:
        """The open projects, the least recently asked first."""
        with self._lock:
            return [each.project for each in sorted(self._open.values(), key=lambda each: each.last_asked)]

    def unload_idle(self, seconds: float) -> bool:
        """Frees the projects that nobody asked about for so long, or whose folder is gone. Says if there were any."""
        with self._lock:
            cutoff = time.monotonic() - seconds
            unused = {root: each.last_asked for root, each in self._open.items() if not each.users}
            idle = [root for root, asked in unused.items() if asked <= cutoff or not os.path.isdir(root)]
            closer = self._take_out(idle)
        if not idle:
            return False
        closer.close()
        with self._lock:  # held, so that no project opens and takes up a vault between these two steps
            closer = self.pool.take_out_all_but(self._folders_in_use())
        closer.close()
        return True

    def close(self) -> None:
        """Closes every project, then what they share."""
        with self._lock:
            self._lock.wait_for(lambda: not self._closing)
            closer = self._take_out(list(self._open))
        closer.close()
        self.pool.close()

    def _take_out(self, roots: list[Path]) -> ExitStack:
        """Marks projects as closing. Call it under the lock, and close the result after releasing the lock."""
        closer = ExitStack()
        for root in roots:
            self._closing.add(root)
            closer.callback(self._close_project, self._open.pop(root).project)
        return closer

    def _close_project(self, project: Project) -> None:
        try:
            project.close()
        finally:
            with self._lock:
                self._closing.remove(project.root)
                self._lock.notify_all()

    def _folders_in_use(self) -> set[Path]:
        attached = (each.folder for opened in self._open.values() for each in opened.project.attached())
        return {*self._open, *self._closing, *attached}

    def _try_channels(self) -> dict[str, str]:
        """Sends a request through every channel, on a scratch project. Maps each to its error, or to ""."""
        faults, workers = {}, self.pool.workers
        with TemporaryDirectory() as scratch, closing(Service(home=Path(scratch, "state"), borrowed=workers)) as trial:
            (root := Path(scratch, "project")).mkdir()
            (root / TRIAL_FILE).write_text(TRIAL_TEXT)
            for name, channel in CHANNELS.items():
                outcome = trial.call(name, {"root": str(root), **channel.trial})
                faults[name] = outcome.error or ("" if outcome.output else "its reply is empty")
        return faults


def _parse_request(name: str, payload: dict[str, Any]) -> tuple[Action, Request]:
    """Finds the action that a payload names, and checks the payload's size and fields."""
    if name not in CHANNELS:
        raise BadInputError(f"there is no channel {name!r}; there are: {', '.join(CHANNELS)}")
    channel = CHANNELS[name]
    if (size := _payload_size(payload)) > channel.max_bytes:
        raise BadInputError(f"the request is too large ({size:,} characters); send less")
    fields = dict(payload)
    wanted = fields.pop("action", None)
    found = next((known for known in channel.actions if wanted in (None, known)), None)
    if found is None:
        raise BadInputError(f"the {name} channel has only these actions: {', '.join(channel.actions)}")
    action = channel.load(found)
    try:
        request = action.request.model_validate(fields)
    except ValidationError as error:
        way, problem = first_problem(error)
        raise BadInputError(f"{'.'.join(part for part in way if isinstance(part, str))}: {problem}") from error
    if isinstance(request, TextRequest) and request.private and not request.terminal:
        raise RefusedError("--private works only for a person at a terminal; run it there, without pipes")
    return action, request


def _payload_size(payload: dict[str, Any]) -> int:
    size = 0
    pending: list[Any] = [payload]  # not by recursion: a request may be nested to any depth
    while pending:
        value = pending.pop()
        size += len(value) if isinstance(value, str | list | tuple) else 1
        if isinstance(value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, list | tuple):
            pending += value
    return size


def _take_in_pending(project: Project) -> None:
    """Moves the runs and handoffs that a sandboxed agent left in the working tree into the journal."""
    if has_pending(project.root):
        from ..layers.handoff.store import take_in_pending  # few requests need it

        take_in_pending(project.journal)


def _run_action(action: Action, context: RequestContext, request: Request) -> Reply:
    """Calls the handler. If an index turns out to be damaged, it is rebuilt and the handler is called again."""
    try:
        return action.handler(context, request)
    except DAMAGE_ERRORS as error:
        _log.info("rebuilding the index of %s after %s", context.project.root, describe_fault(error))
        context.project.repair()
    return action.handler(context, request)


def _notices(project: Project) -> tuple[str, ...]:
    """Remarks on the settings. Broken settings do not fail an action that is done and did not need them."""
    try:
        return tuple(project.notices())
    except RidgelineError as error:
        return (one_line(str(error)),)


def _failure(message: str, code: int) -> Outcome:
    if len(message) > _LONGEST_ERROR:
        message = f"{message[: _LONGEST_ERROR // 2]}…{message[-_LONGEST_ERROR // 2 :]}"
    return Outcome(code=code, error=one_line(message))


def _in_a_fork(task: Callable[[], _Result], meanwhile: Callable[[], object]) -> _Result:
    """Runs `task` in a copy of this process, which must have one thread and no open database. Raises if it fails."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(task(), pipe)
        finally:
            os._exit(0)  # all else is the parent's to close
    try:
        os.close(writing)
        with open(reading, "rb") as pipe:
            meanwhile()
            return pickle.load(pipe)
    finally:
        os.waitpid(child, 0)
