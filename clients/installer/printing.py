"""What `install --print` shows: our server's entry, to be pasted into an MCP client's settings by hand."""

from pathlib import Path

from . import entries
from .agents import OTHER_CLIENT, Agent
from .document import Document
from .formats import document_for
from .programs import programs_for


def printed_entry(agent: Agent | None, root: Path, scope: str | None, *, pin_root: bool) -> Document:
    """Settings that hold our entry alone: in the form that `agent` reads, or with None in the form that most do."""
    agent = agent or OTHER_CLIENT
    scope = scope or agent.usual_scope
    layout = agent.layout(root, scope)
    document = document_for(layout.server, "")
    root_argument = str(root) if pin_root else agent.root_argument(root, scope)
    entries.put_server(document, layout.servers_key, agent, programs_for(scope), root_argument)
    return document
