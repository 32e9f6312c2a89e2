"""A long file's ridge, in place of its first read or beside one that is cut short."""

from ..clients import WITH_HOOKS
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Edit, Read, Shell

RIDGE, BODY = "Its ridge", "surcharge 9.9"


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
