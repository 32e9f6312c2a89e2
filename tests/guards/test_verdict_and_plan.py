import pytest

from ridgeline.guards.loop_ceiling import count_phases
from ridgeline.guards.verdict import verdict_problem

OK = "STATUS: VERIFIED"


@pytest.mark.parametrize(
    "reply",
    [
        OK,
        f"Done.\r\n{OK}\r\n\r\n  \n",
        f'```\nsay "hi\n```\n{OK}',
        f"> quoted\n\n{OK}",
        f'It\'s a 5" disk, the user\'s "own", with `"` in « it ».\n{OK}',
        f"1. Ran:\n   ```sh\n   pytest\n   ```\n{OK}",
        f"<pre>x</pre> ```inline``` \n{OK}",
    ],
)
def test_a_verdict_that_is_said_passes(reply):
    assert verdict_problem(reply) == ""


@pytest.mark.parametrize(
    "reply",
    [
        *("", " \n", f"Je n'ai pas écrit {OK}", f"{OK}\nor not", OK.lower(), f"{OK}.", f"**{OK}**", f'"{OK}"'),
        *(f"> {OK}", f"    {OK}", f"{OK} ", f"{OK}\u200b", OK.replace("A", "А"), f"not\u2028{OK}", f"not\r{OK}"),
        *(f"```\n{OK}", f"~~~\n```\n{OK}", f"````\n```\n{OK}", f"```\n```sh\n{OK}", f"```\n     ```\n{OK}"),
        *(f"> they wrote\n{OK}", f'They wrote "\n{OK}', f"Il dit : «\n\n{OK}", f'"""\n{OK}', f"<!--\n{OK}"),
        f"<blockquote>\n{OK}",
    ],
)
def test_any_other_fails(reply):
    assert verdict_problem(reply)


def repeated(line, count=11):
    return "".join(line.format(number) + "\n" for number in range(1, count + 1))


@pytest.mark.parametrize(
    "line",
    [
        *(
            "## Phase {}: do\n1. a\n2. b",
            "## PHASE{}",
            "### 🚀 Étape {} — faire",
            "**Phase {}:** do",
            "Phase {}\n-------",
        ),
        *("## {}. Do", "## Phase {}\n### Step 1\n### Step 2", "- [ ] Phase {}: do", "Step {}: do", "## Phase B"),
        *("{}. do\n   1. a\n   2. b", "1. do", "{}) do\r", "  {}. do", "{:>2}. do", "**{}.** do", "{}. do\n\t1. a"),
        *("{0}. do\n{0}.1 part", "{0}. Phase {0}\n   more"),
    ],
)
def test_eleven_phases_are_counted_however_they_are_written(line):
    assert count_phases("# Phase 2 of the project\n\n" * line.startswith("#") + repeated(line)).number == 11


@pytest.mark.parametrize(
    ("plan", "phases"),
    [
        ("Just do it.\nStep carefully.\nPhases are fine.", 0),
        (f"1. one\n```\n{repeated('## Phase {}')}```\n2. two", 2),
        (f"```\n{repeated('{}. do')}", 11),
        (f"```markdown\n{repeated('## Phase {}')}```\n", 11),
        (f"- notes\n{repeated('  {}. a')}", 0),
        (repeated("- Phase {}", 6) + repeated("## Phase {}", 6), 6),
        ("## Phase 1\n" + repeated("{}. do"), 1),
        ("## 1. Context\n## 2. Work\n" + repeated("### Phase {}"), 11),
    ],
)
def test_what_is_not_a_phase_is_not_counted(plan, phases):
    assert count_phases(plan).number == phases


def test_the_ceiling_is_ten(guarded):
    project = guarded({})
    assert [project.ask(action="plan", text=repeated("{}. do", count))["code"] for count in (10, 11, 0)] == [0, 1, 2]
