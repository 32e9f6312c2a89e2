"""Plans an install or an uninstall in memory, then carries it out. A refusal therefore leaves all files alone."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ...vaults import contacts
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.roots import common_git_folder, top_level
from ...vaults.state import locked, private_folder, state_home
from . import entries
from . import files as git_exclusions
from .agents import SCOPES, SERVER_PROGRAM, Agent, Layout, Programs, programs_for
from .document import Document, Keys, dotted, with_block
from .files import EmptyPlaces, File, document_for, is_as_read, mentions, read_file, require_writable, write_changes
from .json_text import JsonText
from .survey import plugin_of

_LOCK_SECONDS = 30.0
_TRIES = 3


class Content(StrEnum):
    """What of ours a file can hold."""

    SERVER = "MCP server"
    HOOKS = "hooks"
    INSTRUCTIONS = "instructions"
    EXCLUSIONS = "keeps these out of git"


_CONTACTS = {Content.SERVER: contacts.SERVER, Content.HOOKS: contacts.HOOKS}


@dataclass
class Plan:
    """Every change that one install or uninstall makes, with its warnings."""

    agent: Agent
    root: Path
    scope: str | None
    installing: bool
    hooks: tuple[str, ...] | None = None
    """The options of the hooks once this is carried out. None for no hooks."""
    plugin: str = ""
    """The id of our plugin, where that gives the agent its tools and hooks."""
    files: dict[Path, File] = field(default_factory=dict)
    """In the order of writing."""
    contents: dict[Path, list[Content]] = field(default_factory=dict)
    """What of ours each file has, or had."""
    rewritten: set[tuple[str, Content]] = field(default_factory=set)
    """The scope and the kind of each entry that changes."""
    warnings: list[str] = field(default_factory=list)
    empties: EmptyPlaces = field(default_factory=lambda: EmptyPlaces(state_home()))

    @property
    def changes(self) -> list[File]:
        """The files that must be written or deleted."""
        return [file for file in self.files.values() if file.after != file.before]

    def warn(self, warning: str) -> None:
        """Adds a warning, once."""
        if warning not in self.warnings:
            self.warnings.append(warning)


def plan_install(agent: Agent, root: Path, scope: str | None, hooks: bool | None, flags: tuple[str, ...]) -> Plan:
    """Plans an install. With `hooks` None, hooks stay as they are: absent, or present with their options."""
    scope = scope or agent.usual_scope
    if hooks and not agent.events:
        raise BadInputError(
            f"Ridgeline has no hooks for {agent.title}; install without --hooks, --resume, --enforce and --ridges"
        )
    if hooks and sys.platform == "win32":
        raise RefusedError("hooks need the daemon, which does not run on Windows; install without --hooks")
    if scope != "user" and not is_project(root):
        raise RefusedError(f"{root} is not a project; change to one, or use --scope user for all your projects")
    plan = Plan(agent, root, scope, installing=True)
    layout = agent.layout(root, scope)
    programs = programs_for(scope)
    plan.plugin = plugin_of(agent, root, scope) if shutil.which(SERVER_PROGRAM) else ""
    if plan.plugin:
        _remove_server(plan, scope, layout)
        if hooks is False:
            plan.warn(f"the plugin {plan.plugin} has hooks of its own; `ridgeline hooks off` silences them")
    else:
        with _editing_settings(plan, scope, layout.server, Content.SERVER) as document:
            _note_empties(plan, document, layout.server, _server_containers(layout))
            entries.put_server(document, layout.servers_key, agent, programs, agent.root_argument(root, scope))
            if layout.instructions_listed_as:
                entries.list_instructions(document, layout.instructions_listed_as, wanted=True)
    if layout.hooks:
        _install_hooks(plan, scope, layout.hooks, programs, hooks, flags)
    _put_instructions(plan, scope, layout, entries.INSTRUCTIONS)
    if plan.hooks is not None:
        _warn_of_switches(plan, layout)
        _warn_of_doubled_hooks(plan, layout)
    if agent.layout(root, "user").instructions and not layout.instructions:
        plan.warn(f"{agent.title} has no private instructions for one project, so it gets none; --scope user adds them")
    if scope == "local":
        _keep_private(plan, layout)
    elif _shares_local_files(plan):
        _put_exclusions(plan, None)
    return plan


def is_project(root: Path) -> bool:
    """Whether a folder can be a project: the home folder and the root of a disk cannot."""
    return root not in (Path.home().resolve(), Path(root.anchor))


def plan_uninstall(agent: Agent, root: Path, scope: str | None) -> Plan:
    """Plans an uninstall. With no scope it covers all three, and a file that git tracks stays as it is."""
    plan = Plan(agent, root, scope, installing=False)
    for each in [scope] if scope else SCOPES:
        layout = agent.layout(root, each)
        _remove_server(plan, each, layout)
        if layout.hooks and _mentions_us(layout.hooks):
            with _editing_settings(plan, each, layout.hooks, Content.HOOKS) as document:
                shortened = entries.put_hooks(document, agent, programs_for("project"), None)
                _remove_emptied(plan, document, layout.hooks, shortened)
        _put_instructions(plan, each, layout, None)
    if scope in (None, "local") or _shares_local_files(plan):
        _put_exclusions(plan, None)
    if plugin := plugin_of(agent, root):
        plan.warn(f"the plugin {plugin} still gives tools and hooks; remove it with `{agent.name} plugin`")
    return plan


def carry_out(make_plan: Callable[[], Plan]) -> Plan:
    """Makes a plan and writes it, planning again if a running agent rewrites one of its files in the meantime."""
    with locked(private_folder(state_home()) / "install.lock", _LOCK_SECONDS) as acquired:
        if not acquired:
            raise RefusedError("another `ridgeline install` or `uninstall` is running; try again when it has ended")
        for _ in range(_TRIES):
            plan = make_plan()
            for file in plan.changes:
                require_writable(file)
            if all(is_as_read(file) for file in plan.changes):
                write_changes(list(plan.files.values()), plan.empties, plan.root)
                _forget_contacts(plan)
                return plan
    raise RefusedError("the agent keeps rewriting its settings; quit it, then run this again")


def _shares_local_files(plan: Plan) -> bool:
    """Whether this is scope `project` for an agent that uses the same files for `local`, as most do."""
    local, project = (plan.agent.layout(plan.root, scope).server for scope in ("local", "project"))
    return plan.scope == "project" and local == project


def _remove_server(plan: Plan, scope: str, layout: Layout) -> None:
    if not _mentions_us(layout.server):
        return
    with _editing_settings(plan, scope, layout.server, Content.SERVER) as document:
        if entries.has_server(document, layout.servers_key):
            document.remove((*layout.servers_key, entries.SERVER))
            if layout.instructions_listed_as:
                entries.list_instructions(document, layout.instructions_listed_as, wanted=False)
            _remove_emptied(plan, document, layout.server, _server_containers(layout))
        if not plan.scope:
            _warn_of_other_projects(plan, document, layout.servers_key)


def _server_containers(layout: Layout) -> list[Keys]:
    """The tables and lists that we add to in the server's file."""
    return [layout.servers_key, entries.INSTRUCTIONS_KEY] if layout.instructions_listed_as else [layout.servers_key]


def _forget_contacts(plan: Plan) -> None:
    """What was heard through an entry that has since changed says nothing of the new one."""
    for scope, content in plan.rewritten:
        if part := _CONTACTS.get(content):
            root = None if scope == "user" else str(plan.root)
            contacts.forget_contacts(str(state_home()), root, plan.agent.heard_as or plan.agent.name, part)


def _install_hooks(
    plan: Plan, scope: str, path: Path, programs: Programs, hooks: bool | None, flags: tuple[str, ...]
) -> None:
    is_left_to_plugin = bool(plan.plugin) and not flags  # which has no options
    if (not hooks or is_left_to_plugin) and not _mentions_us(path):
        return
    with _editing_settings(plan, scope, path, Content.HOOKS) as document:
        installed = entries.installed_hook(document, plan.agent)
        earlier = installed.flags if installed else None
        if hooks is None:
            plan.hooks = earlier
        elif hooks:
            plan.hooks = flags
        if plan.hooks is not None:
            for flag in sorted(set(earlier or ()).difference(plan.hooks)):
                plan.warn(f"this turns {flag} off; give it again to keep it")
            _note_empties(plan, document, path, [("hooks", event) for event in plan.agent.events])
        if plan.plugin and not plan.hooks:
            plan.hooks = None
        _remove_emptied(plan, document, path, entries.put_hooks(document, plan.agent, programs, plan.hooks))


def _put_instructions(plan: Plan, scope: str, layout: Layout, lines: list[str] | None) -> None:
    for path in filter(None, (*layout.stale_instructions, layout.instructions)):
        wanted = lines if path == layout.instructions else None
        if wanted or _mentions_us(path):
            with _editing(plan, scope, path, Content.INSTRUCTIONS) as file:
                _put_block(plan, path, file, entries.MARKERS, wanted)


def _put_block(plan: Plan, path: Path, file: File, markers: tuple[str, str], lines: list[str] | None) -> None:
    text = with_block(file.after or "", *markers, lines)
    if lines:
        plan.empties.note(file.path, (), there=file.before is not None, empty=file.before == "")
    if text != (file.after or ""):
        file.after = text if text or _must_stay(plan, path) else None


def _keep_private(plan: Plan, layout: Layout) -> None:
    """Has git ignore the files in the project that hold something of ours, and does so before they are written."""
    paths = [
        None if plan.plugin else layout.server,
        layout.instructions,
        layout.hooks if plan.hooks is not None else None,
    ]
    inside = [
        each for path in filter(None, paths) if path.is_relative_to(plan.root) for each in {path, _real_path(path)}
    ]
    for path in inside:
        if git_exclusions.is_tracked(plan.root, path) or git_exclusions.is_unignored(plan.root, path):
            raise RefusedError(
                f"git shares {path} with your teammates; use --scope user for yourself, or --scope project for everyone"
            )
    if exclude := _put_exclusions(plan, git_exclusions.exclusions(plan.root, inside)):
        plan.files = {exclude.path: exclude} | plan.files


def _put_exclusions(plan: Plan, patterns: list[str] | None) -> File | None:
    common = common_git_folder(plan.root)
    if not common or not (patterns or _mentions_us(common / "info" / "exclude")):
        return None
    with _editing(plan, "user", common / "info" / "exclude", Content.EXCLUSIONS) as file:
        _put_block(plan, file.path, file, git_exclusions.exclusion_markers(plan.root, plan.agent.name), patterns)
        return file


def _warn_of_switches(plan: Plan, layout: Layout) -> None:
    for path in filter(None, (layout.server, layout.hooks)):
        file = plan.files.get(_real_path(path))
        document = document_for(path, (file and file.after) or "")
        for keys, off in plan.agent.hooks_off:
            if document.get(keys) is off:
                plan.warn(f"`{dotted(keys)}` in {path} switches all hooks off; change it to use ours")


def _warn_of_doubled_hooks(plan: Plan, layout: Layout) -> None:
    for scope in SCOPES:
        path = plan.agent.layout(plan.root, scope).hooks
        if not path or path == layout.hooks:
            continue
        with suppress(BadInputError, ValueError, RecursionError):  # a broken file runs no hooks
            if entries.installed_hook(JsonText(read_file(path).before or ""), plan.agent):
                plan.warn(f"{path} has our hooks too, and both sets may run; keep one with `uninstall --scope`")


def _warn_of_other_projects(plan: Plan, document: Document, servers: Keys) -> None:
    """Claude Code keeps every project's servers in one file, so we can tell where ours still is."""
    projects = document.get(servers[:-2]) if servers[:-2] else None
    for name in projects if isinstance(projects, dict) else ():
        if entries.has_server(document, (*servers[:-2], name, servers[-1])) and os.path.isdir(name):
            plan.warn(f"{name} still has Ridgeline; run `ridgeline uninstall {plan.agent.name}` there too")


@contextmanager
def _editing(plan: Plan, scope: str, path: Path, content: Content) -> Iterator[File]:
    """Lends a file of the plan to be changed, then checks the change and records what the file holds."""
    real = _real_path(path)
    if path.is_symlink() and not os.path.lexists(real):
        raise BadInputError(f"{path} is a link to {real}, which is missing; restore that file, or remove the link")
    if real not in plan.files:
        plan.files[real] = read_file(real)
        plan.files[real].private = scope != "project"
    file = plan.files[real]
    earlier = file.after
    try:
        yield file
    except ValueError as error:
        raise BadInputError(f"{path}: {error}") from None
    except RecursionError:
        raise BadInputError(f"{path} is nested too deeply; flatten it") from None
    if file.after != earlier and scope != "user" and path.is_relative_to(plan.root):
        _check_project_file(plan, path, file, earlier)
    if file.after != earlier:
        plan.rewritten.add((scope, content))
    has = {Content.HOOKS: plan.hooks is not None, Content.SERVER: not plan.plugin}
    is_wanted = plan.installing and has.get(content, True)
    if file.after != earlier or (is_wanted and file.after):
        plan.contents.setdefault(real, []).append(content)


def _check_project_file(plan: Plan, path: Path, file: File, earlier: str | None) -> None:
    """Refuses a link out of the project, and takes back an uninstall's change to a file that git tracks."""
    top = top_level(plan.root)
    escapes = not file.path.is_relative_to(top or plan.root) or ".git" in file.path.parts[len(plan.root.parts) :]
    if escapes and (not top or git_exclusions.is_tracked(plan.root, path)):
        raise RefusedError(
            f"{path} leads to {file.path} through a link that may have come with the project; "
            "remove the link, or use --scope user"
        )
    if not plan.installing and plan.scope != "project" and git_exclusions.is_tracked(plan.root, file.path):
        file.after = earlier
        plan.warn(f"{path} is shared through git, so it stays; add --scope project to take Ridgeline out of it too")


@contextmanager
def _editing_settings(plan: Plan, scope: str, path: Path, content: Content) -> Iterator[Document]:
    with _editing(plan, scope, path, content) as file:
        document = document_for(path, file.after or "")
        needs_strict_json = plan.installing and not plan.agent.reads_comments
        if needs_strict_json and isinstance(document, JsonText) and not document.is_strict():
            plan.warn(f"{plan.agent.title} may not read {path} until its comments and trailing commas are gone")
        yield document
        if document.text != (file.after or ""):
            file.after = None if document.is_bare(()) and not _must_stay(plan, path) else document.text


def _note_empties(plan: Plan, document: Document, path: Path, containers: list[Keys]) -> None:
    file = plan.files[_real_path(path)]
    for keys in {each[:length] for each in containers for length in range(len(each) + 1)}:
        there = file.before is not None and document.get(keys) is not None
        plan.empties.note(file.path, keys, there=there, empty=document.is_bare(keys))


def _remove_emptied(plan: Plan, document: Document, path: Path, containers: list[Keys]) -> None:
    """Removes the containers that held nothing but our entries, unless the user had them first."""
    for keys in containers:
        for length in range(len(keys), 0, -1):
            if document.is_bare(keys[:length]) and not plan.empties.was_there(_real_path(path), keys[:length]):
                document.remove(keys[:length])


def _must_stay(plan: Plan, path: Path) -> bool:
    return path.is_symlink() or plan.empties.was_there(_real_path(path))


def _mentions_us(path: Path) -> bool:
    """Whether a file names Ridgeline. One that does not is never opened for removal, so it may even be broken."""
    return mentions(path, entries.SERVER)


def _real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))
