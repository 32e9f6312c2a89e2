"""A long file's ridge, in place of its first read or beside one that is cut short."""

from ..clients import WITH_HOOKS
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Edit, Read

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


@scenario(*WITH_HOOKS)
def ridge_beside_a_read(agent: Agent) -> Checks:
    agent.install("--hooks")
    chat = agent.chat("Go on.", [whole := Read("tariffs.py"), cut := Read("all_tariffs.py")])
    yield "a file that is shown whole gets none", BODY in chat.result_of(whole) and RIDGE not in chat.result_of(whole)
    answer = chat.result_of(cut)
    yield "a file that the client cuts short gets one", answer.count("surcharge") < 120 * 18 and RIDGE in answer
