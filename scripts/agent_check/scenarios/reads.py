"""What comes with a read: a memory of the code, or a long file's ridge."""

from ..clients import CLIENTS, WITH_HOOKS
from ..sample import DELAY_LINE, DELAY_LINES, UPLOAD_LINES
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Delegate, Edit, Mcp, Read, Shell

MEMORY = "Raising the cap past a minute was tried and rejected"
REMEMBER = f"ridgeline remember '{MEMORY}' --kind gotcha --cite retry.py#backoff_delay"
RIDGE, BODY = "Its ridge", "surcharge 9.9"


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


@scenario(*WITH_HOOKS)
def ridge_in_place_of_a_read(agent: Agent) -> Checks:
    agent.install("--ridges")
    line = "def tariff_3(weight):"
    steps = [
        ranged := Read("tariffs.py", (1, 10)),
        first := Read("tariffs.py"),
        repeated := Read("tariffs.py"),
        Edit("tariffs.py", line, line.replace("weight", "weight=1")),
        short := Read("retry.py"),
    ]
    chat = agent.chat("Go on.", steps)
    yield "a ranged read goes through", "surcharge 0.3" in chat.result_of(ranged)
    answer = chat.result_of(first)
    yield "the first whole read gets the ridge alone", RIDGE in answer and "tariff_15" in answer and BODY not in answer
    yield "the repeat goes through", BODY in chat.result_of(repeated) and RIDGE not in chat.result_of(repeated)
    yield "an edit follows", "weight=1" in (agent.folder / "tariffs.py").read_text()
    yield "a short file goes through", "time.sleep" in chat.result_of(short)
    other = "def tariff_4(weight):"
    chat = agent.chat("Go on.", [Edit("tariffs.py", other, f"{other}  # zone 4"), needed := Read("tariffs.py")])
    yield "so does the read after a try at an edit", BODY in chat.result_of(needed)


@scenario(*WITH_HOOKS)
def ridge_beside_a_read(agent: Agent) -> Checks:
    agent.install("--hooks")
    steps = [whole := Read("tariffs.py"), printed := Shell("cat all_tariffs.py"), Shell("sleep 3")]
    chat = agent.chat("Go on.", steps)
    yield "a file that is shown whole gets none", BODY in chat.result_of(whole) and RIDGE not in chat.result_of(whole)
    is_cut = "surcharge 100.9" not in chat.result_of(printed)
    yield "a `cat` that the client cuts short gets one, by the next call", is_cut and chat.last.count(RIDGE) == 1
    answer = agent.chat("Go on.", [many_lines := Read("zones.py")]).result_of(many_lines)
    yield "2,400 short lines get one only if they are cut", (RIDGE in answer) != ("return 599" in answer)
    if agent.client.name == "claude":  # Gemini CLI would cut off the ridge too
        answer = agent.chat("Go on.", [large := Read("all_tariffs.py")]).result_of(large)
        yield "a read that is cut for its size gets one", "surcharge 199.9" not in answer and RIDGE in answer
        agent.run("cat all_tariffs.py all_tariffs.py > twice.py")
        answer = agent.chat("Go on.", [refused := Read("twice.py")]).result_of(refused)
        yield "so does one that is refused for its size", "exceeds maximum" in answer and RIDGE in answer
