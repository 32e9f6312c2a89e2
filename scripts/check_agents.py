"""Runs the real agents against a scripted model, and checks what Ridgeline gets to that model.

    python scripts/check_agents.py [CLIENT]... [--only SCENARIO]... [--packages DIR] [--keep DIR] [--record]

Needs Linux with `unshare` and `ip`, git and npm. No login is needed, and no real model is called: once npm has fetched
the clients, all runs in a scratch home and in a network namespace that has only loopback.
"""

import argparse
import json
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from agent_check.clients import CLIENTS
from agent_check.isolation import NotIsolatedError, require_isolation, restart_isolated, was_restarted
from agent_check.model import UnfinishedChatError
from agent_check.recording import RECORDED_SCENARIO, record
from agent_check.scenario import Play, all_scenarios
from agent_check.scratch import CommandError, Scratch

TOP = Path(__file__).resolve().parents[1]
USUAL_PACKAGES = TOP / ".venv" / "agents"
FIXTURES = TOP / "tests" / "fixtures" / "agents"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=f"any of {', '.join(CLIENTS)}; by default all")
    parser.add_argument("--only", action="append", choices=all_scenarios(), help="run this scenario alone")
    parser.add_argument("--packages", type=Path, default=USUAL_PACKAGES, metavar="DIR", help="npm's prefix")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each scenario's files in a new folder here")
    parser.add_argument("--record", action="store_true", help=f"renew the fixtures from `{RECORDED_SCENARIO}`")
    arguments = parser.parse_args()
    if unknown := set(arguments.clients) - set(CLIENTS):
        parser.error(f"there is no client {min(unknown)}; there are: {', '.join(CLIENTS)}")
    if missing := [name for name in ("unshare", "ip", "git") if not shutil.which(name, path="/usr/sbin:/usr/bin:/bin")]:
        parser.error(f"{missing[0]} is not installed")
    arguments.clients = arguments.clients or list(CLIENTS)
    return arguments


def fetch(prefix: Path, clients: list[str]) -> None:
    """Installs the clients that are not there yet. None of their code runs, since this step has the network."""
    wanted = [CLIENTS[name].package for name in clients]
    missing = [package for package in wanted if not (prefix / "node_modules" / package).is_dir()]
    if not any(prefix.glob("node_modules/node*/bin/node")):
        missing.append(f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}@22")
    if missing:
        subprocess.run(["npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", *missing], check=True)


def play_once(play: Play, client: str, folder: Path, modules: Path, *, recorded: bool) -> list[bool]:
    """Prints each check of one scenario, and gives whether it held."""
    results = []

    def report(what: str, holds: bool) -> None:
        results.append(holds)
        print(f"  {'ok    ' if holds else 'FAILED'} {play.__name__}: {what}", flush=True)

    with closing(Scratch(folder, modules)) as scratch:
        try:
            for what, holds in play(scratch.agent(client)):
                report(what, holds)
        except (CommandError, UnfinishedChatError) as error:
            report(str(error), False)
        if recorded:
            record(scratch, CLIENTS[client], FIXTURES)
    return results


def check(arguments: argparse.Namespace, folder: Path) -> int:
    modules = arguments.packages.resolve() / "node_modules"
    results = []
    for client in arguments.clients:
        print(client, json.loads((modules / CLIENTS[client].package / "package.json").read_bytes())["version"])
        for name, (play, clients) in all_scenarios().items():
            if client in clients and name in (arguments.only or [name]):
                recorded = arguments.record and name == RECORDED_SCENARIO
                results += play_once(play, client, folder / f"{client}-{name}", modules, recorded=recorded)
    print(f"{sum(results)} of {len(results)} checks hold")
    return 0 if results and all(results) else 1


def main() -> int:
    arguments = parse_arguments()
    if not was_restarted():
        fetch(arguments.packages, arguments.clients)
        restart_isolated(sys.argv)
    try:
        require_isolation()
    except NotIsolatedError as error:
        sys.exit(str(error))
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="", dir=arguments.keep)).resolve()
        print(f"The files stay in {folder}")
        return check(arguments, folder)
    with tempfile.TemporaryDirectory(prefix="agents-", ignore_cleanup_errors=True) as name:
        return check(arguments, Path(name).resolve())


if __name__ == "__main__":
    sys.exit(main())
