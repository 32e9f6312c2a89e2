"""A scratch home with one repository, and the agents that work there."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import sample
from .clients import CLIENTS, KEY_ENDING, Client
from .isolation import require_isolation
from .model import Chat, Model
from .steps import Call, Step
from .terminal import Answers, run_in_terminal

_SECONDS = 180


class CommandError(Exception):
    """A command that prepares or inspects a scenario has failed."""


class Scratch:
    """One scenario's folder. Nothing that runs here gets a variable or a settings file of the person who checks."""

    def __init__(self, folder: Path, modules: Path) -> None:
        """`modules` is the `node_modules` that holds the clients."""
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        self.model = Model()
        self._modules = modules
        self._agents: list[Agent] = []
        self.environment = {
            "HOME": str(self.home),
            "PATH": f"{folder / 'bin'}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for name in ("home", "project", "bin", "tmp"):
            (folder / name).mkdir(parents=True)
        self._link("node", "node*/bin/node")
        (self.home / ".gitconfig").write_text("[user]\nname = check\nemail = check@example.invalid\n")
        for name, text in sample.FILES.items():
            (self.project / name).write_text(text)
        self.run("git init -q -b main && git add . && git commit -qm 'Retry uploads'")

    def agent(self, name: str, folder: Path | None = None) -> "Agent":
        """One more agent, by default in the project. Each has a script of its own, so several can run at once."""
        client = CLIENTS[name]
        if not any(agent.client is client for agent in self._agents):
            self._set_up(client)
        self._agents.append(Agent(self, client, folder or self.project, f"agent-{len(self._agents)}-{KEY_ENDING}"))
        return self._agents[-1]

    def run(self, command: str, folder: Path | None = None, variables: dict[str, str] | None = None) -> str:
        """Runs a shell command that must succeed, by default in the project, and gives its output."""
        code, output = self.execute(["sh", "-c", command], folder or self.project, variables or {})
        if code:
            raise CommandError(f"`{command}` exited with {code}: {output[-500:]}")
        return output

    def execute(self, command: list[str], folder: Path, variables: dict[str, str]) -> tuple[int, str]:
        """Runs a program with no input, and gives its exit code and output."""
        require_isolation()
        with tempfile.TemporaryFile(dir=self.folder) as output:  # a pipe would be held open by what it leaves running
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            environment = self.environment | {"PWD": str(folder)} | variables
            process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
            try:
                process.wait(_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            return process.wait(), output.read().decode("utf-8", "replace")

    def payloads(self, client: Client) -> Path:
        """The file to which a hook of this check appends each event of that client."""
        return self.folder / f"{client.name}-hooks.jsonl"

    def close(self) -> None:
        """Stops what the scenario left running."""
        if any(agent.client.name == "codex" for agent in self._agents):
            self.execute(["codex", "app-server", "daemon", "stop"], self.project, {})
        self.execute(["ridgeline", "daemon", "stop"], self.project, {})
        self.model.shutdown()
        self.model.server_close()

    def _set_up(self, client: Client) -> None:
        self._link(client.name, client.program)
        listener = {"type": "command", "command": f"(cat; echo) >> {shlex.quote(str(self.payloads(client)))}"}
        hooks = {event: [{"hooks": [listener]}] for event in client.hook_events}
        for name, content in client.files(self.model.url, self.project, hooks).items():
            path = self.home / name
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def _link(self, name: str, pattern: str) -> None:
        programs = sorted(self._modules.glob(pattern), key=lambda path: len(str(path)))
        if not programs:
            raise CommandError(f"{self._modules} has no {pattern}")
        (self.folder / "bin" / name).symlink_to(programs[0])


class Agent:
    """One real client in one folder, with a made-up key that leads to its own script."""

    def __init__(self, scratch: Scratch, client: Client, folder: Path, key: str) -> None:
        self.scratch, self.client, self.folder = scratch, client, folder
        self._key = key
        self._chats = 0

    def run(self, command: str) -> str:
        """Runs a shell command in the agent's folder, as its user would."""
        return self.scratch.run(command, self.folder, self._variables())

    def install(self, options: str = "") -> None:
        """Installs Ridgeline into the client, and indexes the folder."""
        self.run(f"ridgeline install {self.client.name} {options} && ridgeline index")

    def chat(self, prompt: str, steps: Sequence[Step] = (), **variables: str) -> Chat:
        """Runs a new conversation, in which the model takes these steps."""
        chat = self._begin(steps)
        _, chat.screen = self.scratch.execute(self.client.command(prompt), self.folder, self._variables() | variables)
        return self._keep(chat)

    def chat_in_terminal(self, command: str, steps: Sequence[Step] = (), answers: Answers = ()) -> Chat:
        """The same for a command that starts the client interactively."""
        chat = self._begin(steps)
        environment = self.scratch.environment | self._variables()
        answers = [("Trust all", "2\r"), *answers]  # Codex asks about the hooks
        chat.screen = run_in_terminal(shlex.split(command), self.folder, environment, answers, chat.finished, _SECONDS)
        return self._keep(chat)

    def _variables(self) -> dict[str, str]:
        return self.client.environment(self.scratch.model.url, self._key)

    def _begin(self, steps: Sequence[Step]) -> Chat:
        self.scratch.model.chats[self._key] = Chat(steps, self._turns)
        return self.scratch.model.chats[self._key]

    def _turns(self, step: Step) -> list[Call | str]:
        return [step] if isinstance(step, Call | str) else self.client.turns(step, self.folder)

    def _keep(self, chat: Chat) -> Chat:
        """Saves the screen and the last request, for whoever looks into a failure."""
        self._chats += 1
        name = f"{self._key.removesuffix(KEY_ENDING)}chat-{self._chats}.txt"
        (self.scratch.folder / name).write_text(f"{chat.screen}\n\n{chat.last if chat.requests else ''}")
        return chat
