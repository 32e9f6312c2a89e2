"""The `ridgeline` command. A subcommand's module is imported only when it runs, to keep the start quick."""

import difflib
import importlib

import click

from ..vaults.errors import BadInputError
from ..vaults.home import VERSION
from .terminal import exit_code_of

_EVERYDAY = ("install", "query", "read", "refs", "impact", "remember", "forget", "handoff", "status", "uninstall")
"""What `--help` shows."""
_COMMANDS = {
    "Find": {"query": "find", "read": "find", "fold": "find", "refs": "find", "impact": "find", "why": "find"},
    "Index": {"index": "index", "status": "index", "explain": "index", "vault": "index", "purge": "index"},
    "Remember": {"remember": "memory", "confirm": "memory", "forget": "memory", "memory": "memory", "night": "memory"},
    "Hand over": {"run": "run", "handoff": "handoff", "crystal": "crystal", "journal": "handoff"},
    "Work together": {"room": "together", "review": "together"},
    "Guard": {"guard": "guard", "seal": "guard", "grant": "guard", "halt": "operate"},
    "Operate": {
        "daemon": "operate",
        "mcp": "operate",
        "install": "install",
        "uninstall": "install",
        "hooks": "operate",
        "report": "operate",
        "completion": "operate",
    },
}
"""For each heading of `--help-all`: its commands, and the module in commands/ that defines each."""
_MODULES = {name: module for group in _COMMANDS.values() for name, module in group.items()}
_MORE = "`ridgeline --help-all` lists the other commands, and `ridgeline COMMAND --help` explains one."
_CONVENTIONS = (
    "Every command takes --root, --json and --no-daemon. Results go to stdout, and notices to stderr. "
    "Exit 0 means done, 1 that a check failed or the request was refused, and 2 bad usage or input."
)


class _LazyGroup(click.Group):
    """A group that imports a command when it is asked for, and lists only the everyday ones unless asked for all."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return getattr(importlib.import_module(f".commands.{_MODULES[cmd_name]}", __package__), cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            near = difflib.get_close_matches(args[0], _MODULES, 1, 0.7)
            hint = f", but there is `{near[0]}`" if near else ""
            raise BadInputError(f"there is no command {args[0]!r}{hint}; see `ridgeline --help-all`")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        wants_all = ctx.meta.get("help_all")
        for title, names in (_COMMANDS if wants_all else {"Commands": _EVERYDAY}).items():
            commands = [(name, command) for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl([(name, command.get_short_help_str(70)) for name, command in commands])
        formatter.write_paragraph()
        formatter.write_text(_CONVENTIONS if wants_all else _MORE)


def _show_all(context: click.Context, parameter: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        context.meta["help_all"] = True
        click.echo(context.get_help())
        context.exit()


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="ridgeline %(version)s")
@click.option("--help-all", is_flag=True, expose_value=False, callback=_show_all, help="List every command and exit.")
def cli() -> None:
    """Local memory for coding agents: it learns what works in a project, and points to the code for a question.

    \b
    Example:
      ridgeline install
      ridgeline query "where is the CSRF token rotated"
    """


def run(arguments: list[str]) -> int:
    """Runs a command line, and returns its exit code. An error is one line on stderr."""
    return exit_code_of(lambda: _dispatch(arguments))


def _dispatch(arguments: list[str]) -> int:
    try:
        return cli.main(arguments, "ridgeline", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "ridgeline"
        if isinstance(error, click.BadParameter) and isinstance(error.param, click.Argument) and error.param.metavar:
            error.param_hint = [error.param.metavar.strip("[]")]  # the brackets are for the usage line
        cause = error.format_message().replace("\n\t", " ").rstrip(".")  # click lists choices one a line
        raise BadInputError(f"{cause}; see `{command} --help`") from error
    except click.Abort as error:
        raise KeyboardInterrupt from error
