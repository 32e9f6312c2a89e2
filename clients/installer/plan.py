"""Plans an install or an uninstall in memory, then carries it out. A refusal therefore leaves all files alone.

Both put each of our entries in a wanted state, which for an uninstall is to be absent, so a second run changes nothing.
"""

import copy
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from ...layers.text.display import one_line
from ...vaults import contacts
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git, GitError
from ...vaults.roots import common_git_folder, git_folder_of, is_home_or_disk, top_level
from ...vaults.state import private_folder, state_home, taking_turns
from . import entries
from .agents import SCOPES, Agent
from .documents import Document, JsonText, Keys, document_for, with_block
from .files import EmptyPlaces, File, mentions, write_changes
from .survey import Survey

_LOCK_SECONDS = 30.0
_TRIES = 3
# What of ours a file can hold, in the words of the report.
_SERVER, _HOOKS, _INSTRUCTIONS, _EXCLUSIONS = "MCP server", "hooks", "instructions", "keeps these out of git"
_CONTACTS = {_SERVER: contacts.SERVER, _HOOKS: contacts.HOOKS}


def plan_install(agent: Agent, root: Path, scope: str | None, hooks: bool | None, flags: tuple[str, ...]) -> "Plan":
    """Plans an install. With `hooks` None, hooks stay as they are: absent, or present with their options."""
    scope = scope or agent.usual_scope
    if hooks and not agent.events:
        raise BadInputError(
            f"Ridgeline has no hooks for {agent.title}; install without --hooks, --resume, --enforce and --ridges"
        )
    if hooks and sys.platform == "win32":
        raise RefusedError("hooks need the daemon, which does not run on Windows; install without --hooks")
    if scope != "user" and is_home_or_disk(root):
        raise RefusedError(f"{root} is not a project; change to one, or use --scope user for all your projects")
    plan = Plan(agent, root, scope, installing=True)
    plan.install(hooks, flags)
    return plan


def plan_uninstall(agent: Agent, root: Path, scope: str | None) -> "Plan":
    """Plans an uninstall. With no scope it covers all three, and a file that git tracks stays as it is."""
    plan = Plan(agent, root, scope or "", installing=False)
    plan.uninstall()
    return plan


def carry_out(make_plan: Callable[[], "Plan"]) -> "Plan":
    """Makes a plan and writes it, planning again if a running agent rewrites one of its files in the meantime."""
    with taking_turns(private_folder(state_home()) / "install.lock", "installing or uninstalling", _LOCK_SECONDS):
        for _ in range(_TRIES):
            plan = make_plan()
            for file in plan.changes:
                file.require_writable()
            if all(file.is_as_read() for file in plan.changes):
                plan.write()
                return plan
    raise RefusedError("the agent keeps rewriting its settings; quit it, then run this again")


class Plan:
    """Every change that one install or uninstall makes, with its warnings. An empty scope stands for all three."""

    def __init__(self, agent: Agent, root: Path, scope: str, *, installing: bool) -> None:
        self.agent, self.root, self.scope, self.installing = agent, root, scope, installing
        self.hooks: tuple[str, ...] | None = None
        """The options of the hooks once this is carried out. None for no hooks."""
        self.plugin = ""
        """The id of our plugin, where that gives the agent its tools and hooks."""
        self.rewritten: set[tuple[str, str]] = set()
        """The scope and the kind of each entry that changes."""
        self.warnings: list[str] = []
        self._files: dict[Path, File] = {}
        """By their paths with every link resolved, in the order of writing."""
        self._empties, self._survey, self._top = EmptyPlaces(), Survey(agent, root), top_level(root)
        self._layouts = self._survey.layouts

    @property
    def changes(self) -> list[File]:
        """The files that must be written or deleted."""
        return [file for file in self._files.values() if file.after != file.before]

    @property
    def our_files(self) -> list[File]:
        """The files that have something of ours, or had."""
        return [file for file in self._files.values() if file.holds]

    def install(self, hooks: bool | None, flags: tuple[str, ...]) -> None:
        """Plans the server, the hooks and the instructions. Beside our plugin, only what that does not give."""
        scope, layout = self.scope, self._layouts[self.scope]
        server = entries.start_of(entries.SERVER, scope)
        self.plugin = self._survey.plugin(scope) if shutil.which(entries.SERVER) else ""
        self._put_server(scope, None if self.plugin else server)
        if self.plugin and hooks is False:
            self._warn(f"the plugin {self.plugin} has hooks of its own; `ridgeline hooks off` silences them")
        self._install_hooks(hooks, flags)
        self._put_instructions(scope, entries.INSTRUCTIONS)
        if self._layouts["user"].instructions and not layout.instructions:
            title = self.agent.title
            self._warn(f"{title} has no private instructions for one project, so it gets none; --scope user adds them")
        if scope == "local":
            paths = None if self.plugin else layout.server, layout.instructions, self.hooks is not None and layout.hooks
            self._keep_private([path for path in paths if path and path.is_relative_to(self.root)])
        elif scope == "project" and self._survey.local_is_project:
            self._keep_private([])

    def uninstall(self) -> None:
        """Plans to take out all that `install` puts in."""
        for scope in [self.scope] if self.scope else SCOPES:
            self._put_server(scope, None)
            self._put_hooks(scope, None)
            self._put_instructions(scope, None)
        if self.scope in ("", "local") or (self.scope == "project" and self._survey.local_is_project):
            self._keep_private([])
        if plugin := self._survey.plugin():
            self._warn(f"the plugin {plugin} still gives tools and hooks; remove it with `{self.agent.name} plugin`")

    def write(self) -> None:
        """Writes the files. What was heard through an entry that changes says nothing of the new one, so it goes."""
        write_changes(list(self._files.values()), self._empties, self.root)
        for scope, content in self.rewritten:
            if part := _CONTACTS.get(content):
                root = None if scope == "user" else str(self.root)
                contacts.forget_contacts(str(state_home()), root, self.agent.heard_as or self.agent.name, part)

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _put_server(self, scope: str, start: entries.Start | None) -> None:
        agent, layout, servers = self.agent, self._layouts[scope], self._layouts[scope].servers_key
        if not start and not mentions(layout.server):
            return
        with self._editing_settings(scope, layout.server, _SERVER, wanted=bool(start)) as document:
            if start:
                entries.put_server(document, agent, servers, start, agent.root_argument(self.root, scope))
            elif entries.installed_server(document, agent, servers):
                document.remove((*servers, entries.SERVER))
            if layout.instructions_listed_as and (start or document.edited):
                entries.list_instructions(document, layout.instructions_listed_as, wanted=bool(start))
            if not self.scope and servers[:-2]:  # Claude Code keeps every project's servers in one file
                for name in document.table_at(servers[:-2]):
                    is_left = entries.installed_server(document, agent, (*servers[:-2], name, servers[-1]))
                    if is_left and os.path.isdir(name):
                        self._warn(f"{name} still has Ridgeline; run `ridgeline uninstall {agent.name}` there too")

    def _install_hooks(self, hooks: bool | None, flags: tuple[str, ...]) -> None:
        earlier = self._survey.hook(self.scope)
        if hooks:
            self.hooks = flags
        elif hooks is None and earlier:
            self.hooks = earlier.flags
        if self.plugin and not self.hooks:  # its own have no options
            self.hooks = None
        start = None if self.hooks is None else entries.start_of(entries.HOOK_PROGRAM, self.scope, self.hooks)
        self._put_hooks(self.scope, start)
        for flag in sorted(set(earlier.flags).difference(flags)) if hooks and earlier else ():
            self._warn(f"this turns {flag} off; give it again to keep it")
        if not start:
            return
        for switch in self._survey.switches_off(self.scope):
            self._warn(f"{switch}; change it to use ours")
        for scope, other in self._layouts.items():
            if other.hooks != self._layouts[self.scope].hooks and self._survey.hook(scope):
                self._warn(f"{other.hooks} has our hooks too, and both sets may run; keep one with `uninstall --scope`")

    def _put_hooks(self, scope: str, start: entries.Start | None) -> None:
        if (path := self._layouts[scope].hooks) and (start or mentions(path)):
            with self._editing_settings(scope, path, _HOOKS, wanted=bool(start)) as document:
                entries.put_hooks(document, self.agent, start)

    def _put_instructions(self, scope: str, lines: list[str] | None) -> None:
        self._put_block(scope, self._layouts[scope].stale_instructions, _INSTRUCTIONS, entries.MARKERS, None)
        self._put_block(scope, self._layouts[scope].instructions, _INSTRUCTIONS, entries.MARKERS, lines)

    def _keep_private(self, paths: list[Path]) -> None:
        """Has git ignore just these files of the project, and does so before they are written.

        Worktrees share `info/exclude`, so each has a block of its own, under git's name for it, which outlasts a move.
        """
        top, common = self._top or self.root, common_git_folder(self.root)
        inside = [each for path in paths for each in {path, _real_path(path)} if each.is_relative_to(top)]
        for path in inside:
            if self._is_tracked(path) or self._is_unignored(path):
                raise RefusedError(
                    f"git shares {path} with your teammates; "
                    "use --scope user for yourself, or --scope project for everyone"
                )
        if not common:
            return
        names = sorted({path.relative_to(top).as_posix() for path in inside})
        patterns = ["/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", name)) for name in names]
        worktree = f" of worktree {own.name}" if (own := git_folder_of(top)) and own != common else ""
        label = one_line(f"{self.agent.name} in ({self.root.relative_to(top).as_posix()}){worktree}")
        markers, exclude = (f"# ridgeline:start {label}", f"# ridgeline:end {label}"), common / "info" / "exclude"
        self._put_block("user", exclude, _EXCLUSIONS, markers, patterns or None)
        if patterns:
            self._files = {_real_path(exclude): self._files[_real_path(exclude)]} | self._files

    def _put_block(
        self, scope: str, path: Path | None, content: str, markers: tuple[str, str], lines: list[str] | None
    ) -> None:
        if path and (lines or mentions(path)):
            with self._editing(scope, path, content, wanted=bool(lines)) as file:
                if lines:
                    self._empties.note(file.path, (), there=file.before is not None, empty=file.before == "")
                text = with_block(file.after or "", *markers, lines)
                self._set_text(path, file, text, is_bare=not text)

    @contextmanager
    def _editing_settings(self, scope: str, path: Path, content: str, *, wanted: bool) -> Iterator[Document]:
        """Lends a file's settings. A table or list that this empties goes too, unless the user had it first."""
        with self._editing(scope, path, content, wanted=wanted) as file:
            document = document_for(path, file.after or "")
            needs_strict_json = self.installing and not self.agent.reads_comments
            if needs_strict_json and isinstance(document, JsonText) and not document.is_strict():
                self._warn(f"{self.agent.title} may not read {path} until its comments and trailing commas are gone")
            earlier = copy.copy(document)
            yield document
            for keys in _containers(document.edited):
                if not document.is_bare(keys):
                    there = file.before is not None and earlier.get(keys) is not None
                    self._empties.note(file.path, keys, there=there, empty=earlier.is_bare(keys))
                elif keys and not self._empties.was_there(file.path, keys):
                    document.remove(keys)
            self._set_text(path, file, document.text, is_bare=document.is_bare(()))

    def _set_text(self, path: Path, file: File, text: str, *, is_bare: bool) -> None:
        """A file that is left with nothing goes, unless it is behind a link or the user had it first."""
        if text != (file.after or ""):
            must_stay = path.is_symlink() or self._empties.was_there(file.path)
            file.after = None if is_bare and not must_stay else text

    @contextmanager
    def _editing(self, scope: str, path: Path, content: str, *, wanted: bool) -> Iterator[File]:
        """Lends a file to be changed, then checks the change and records what the file holds."""
        real = _real_path(path)
        if path.is_symlink() and not os.path.lexists(real):
            raise BadInputError(f"{path} is a link to {real}, which is missing; restore that file, or remove the link")
        if real not in self._files:
            self._files[real] = File(real, private=scope != "project")
        file = self._files[real]
        earlier = file.after
        try:
            yield file
        except ValueError as error:
            raise BadInputError(f"{path}: {error}") from None
        except RecursionError:
            raise BadInputError(f"{path} is nested too deeply; flatten it") from None
        if file.after != earlier and scope != "user" and path.is_relative_to(self.root) and self._is_spared(path, real):
            file.after = earlier
        if file.after != earlier:
            self.rewritten.add((scope, content))
        if file.after != earlier or wanted:
            file.holds.append(content)

    def _is_spared(self, path: Path, real: Path) -> bool:
        """Whether an uninstall must leave a project's file to those who share it. Refuses a link out of the project."""
        escapes = not real.is_relative_to(self._top or self.root) or ".git" in real.parts[len(self.root.parts) :]
        if escapes and (not self._top or self._is_tracked(path)):
            raise RefusedError(
                f"{path} leads to {real} through a link that may have come with the project; "
                "remove the link, or use --scope user"
            )
        if self.installing or self.scope == "project" or not self._is_tracked(real):
            return False
        self._warn(f"{path} is shared through git, so it stays; add --scope project to take Ridgeline out of it too")
        return True

    def _is_tracked(self, path: Path) -> bool:
        """Whether git tracks `path`, or a link on the way to it."""
        if not self._top or not path.is_relative_to(self._top):
            return False
        relative = path.relative_to(self._top)
        try:
            tracked = Git(self._top, top=self._top).fields("ls-files", "--", f":(literal){relative.parts[0]}")
        except GitError:
            raise RefusedError(
                f"git cannot say whether it tracks {path}; make `git status` work there, or use --scope user"
            ) from None
        return any(each.as_posix() in tracked for each in (relative, *relative.parents))

    def _is_unignored(self, path: Path) -> bool:
        """Whether a `!` line in a .gitignore asks for `path` to be committed. Such a line overrules our own list."""
        if not self._top:
            return False
        git = Git(self._top, top=self._top, or_nothing=True)
        source, _, pattern, _ = git.ignored([str(path.relative_to(self._top))], "-v", "--no-index") or [""] * 4
        return pattern.startswith("!") and not os.path.isabs(source) and os.path.basename(source) == ".gitignore"


def _containers(edited: list[Keys]) -> list[Keys]:
    """The tables and lists above these places, innermost first. None inside a list, whose items have no name."""
    named = [tuple(takewhile(lambda key: isinstance(key, str), keys[:-1])) for keys in edited]
    return sorted(dict.fromkeys(keys[:end] for keys in named for end in range(len(keys) + 1)), key=len, reverse=True)


def _real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))
