"""A memory comes with the code that it cites."""

from ..clients import CLIENTS, WITH_HOOKS
from ..sample import DELAY_LINE, DELAY_LINES, UPLOAD_LINES
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Delegate, Edit, Mcp, Read

MEMORY = "Raising the cap past a minute was tried and rejected"
REMEMBER = f"ridgeline remember '{MEMORY}' --kind gotcha --cite retry.py#backoff_delay"


@scenario(*WITH_HOOKS)
def memory_with_the_code(agent: Agent) -> Checks:
    agent.install("--hooks")
    agent.run(REMEMBER)
    steps = [
        elsewhere := Read("retry.py", UPLOAD_LINES),
        cited := Read("retry.py", DELAY_LINES),
        again := Read("retry.py"),
        Delegate([by_subagent := Read("retry.py", DELAY_LINES)]),
    ]
    chat = agent.chat("Go on.", steps)
    yield "other lines of the file do not bring it", MEMORY not in chat.first + chat.result_of(elsewhere)
    yield "a read of the cited lines brings it", MEMORY in chat.result_of(cited)
    yield "it comes once in a conversation", MEMORY not in chat.result_of(again)
    yield "a subagent gets it too", chat.subagent is not None and MEMORY in chat.subagent.result_of(by_subagent)
    edit = Edit("retry.py", DELAY_LINE, DELAY_LINE.replace("60", "600"))
    chat = agent.chat("Go on.", [Read("retry.py", UPLOAD_LINES), edit])
    yield "an edit of the cited lines brings it", MEMORY in chat.result_of(edit)
    chat = agent.chat("Go on.", [cited])
    yield "it still comes once its code has changed", MEMORY in chat.result_of(cited)


@scenario(*WITH_HOOKS)
def memory_in_a_long_file(agent: Agent) -> Checks:
    """Each client cuts a long read somewhere else, and a memory must not be lost in the cut."""
    agent.install("--hooks")
    agent.run("ridgeline remember 'The last zone is a test zone' --kind gotcha --cite zones.py#zone_599")
    agent.run("ridgeline remember 'The first tariff is fixed by law' --kind constraint --cite all_tariffs.py#tariff_0")
    answer = agent.chat("Go on.", [read := Read("zones.py")]).result_of(read)
    yield "it comes if line 2,398 is shown, and only then", ("test zone" in answer) == ("return 599" in answer)
    chat = agent.chat("Go on.", [whole := Read("all_tariffs.py"), cited := Read("all_tariffs.py", (1, 10))])
    answers = chat.result_of(whole) + chat.result_of(cited)
    yield "it comes with a read that is cut, or with the next one", answers.count("fixed by law") == 1


@scenario(*CLIENTS)
def memory_without_hooks(agent: Agent) -> Checks:
    agent.install()
    agent.run(REMEMBER)
    other, cited = (Mcp("read", {"target": f"retry.py#{name}"}) for name in ("retry_upload", "backoff_delay"))
    chat = agent.chat("Go on.", [other, cited])
    yield "the read tool shows it with its code", MEMORY in chat.result_of(cited)
    yield "and not with other code", MEMORY not in chat.result_of(other)
