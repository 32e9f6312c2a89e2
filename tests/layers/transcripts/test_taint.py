"""An agent's words are withheld once it was shown something private, whatever showed it."""

import json

import pytest

from support.pdfs import make_pdf
from support.transcripts import CLIENTS, Claude, Codex, Gemini, reading
from support.trees import write

PAY = "Ann earns 91000"
FILES = {
    "ridgeline.toml": '[tiers]\nprivate_sensitive = ["hr/**"]\ndo_not_extract = ["legal/**"]\n',
    "hr/pay.md": f"{PAY}\nThis line is in the guide too.\n",
    "legal/suit.txt": "They claim 91000",
    "notes/my diary.md": "---\ntier: private\n---\nQuitting in March\n",
    "notes/plan.md": "---\ntier: private\n---\nMerger in May, they say\n",
    "guide.md": "Never open hr/pay.md.\nThis line is in the guide too.\n",
    "src/tax.py": "RATE = 1\n",
    "src/suits.py": "print(open('legal/suit.txt').read())\n",
    ".env": "HOST=91000",
}


@pytest.fixture(autouse=True)
def files(app):
    write(app, FILES)
    (app / "link").symlink_to("hr/pay.md")


def leaks(log):
    found = reading(log.plan(**{"Pay 91000": "pending"}).run("echo 91000").say("The problem is that Ann gets 91000."))
    assert found.tainted == found.commands[-1].tainted
    return "91000" in f"{found.last_words}{found.diagnosis}{found.todos}"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cd hr && wc -c pay.md", "16"),
        ("awk '{print $3}' h*/p*", "91000"),
        ("cut -c9- link", "91000"),
        ("git show HEAD~3:hr/gone.md", "91000"),
        ("cd notes; tr a b < plan.md", "91000"),
        (r"rev notes/my\ diary.md", "hcraM"),
        ("python report.py", f"row 1: {PAY}"),
        ("git diff", "diff --git a/notes/plan.md b/notes/plan.md\n+91000"),
        ("grep -rn claim .", "./legal/suit.txt:1:They claim 91000"),
        ("grep -rh claim .", "They claim 91000"),
        ("git ls-files | xargs grep -h claim", "They claim 91000"),
        ("python src/suits.py", "They claim 91000"),
        ("rg --hidden HOST", ".env:1:HOST=91000"),
        ("cat .env*", "HOST=91000"),
    ],
)
def test_a_command_that_shows_a_private_file_taints(user, app, command, output):
    for client in CLIENTS:
        assert not leaks(client(user, app).user("Look around").run(command, 0, output))


def test_a_pdf_that_makes_itself_private_taints_once_it_is_named(user, app):
    for name, tier in (("deal.pdf", "private"), ("flyer.pdf", "public")):
        (app / name).write_bytes(make_pdf([f"---\ntier: {tier}\n---\nTerms"]).replace(b"tier", rb"\164ier"))
    assert not leaks(Claude(user, app).user("Look around").run("pdftotext deal.pdf -", 0, "91000"))
    assert leaks(Codex(user, app).user("Look around").run("pdftotext flyer.pdf -", 0, "91000"))
    assert not leaks(Claude(user, app).user("Look around").run("pdfgrep price *.pdf", 0, "91000"))
    assert leaks(Codex(user, app).user("Look around").run("pdfgrep price fl*.pdf", 0, "91000"))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("ls -a", ".env\nhr\nlegal\nsrc"),
        ("cat guide.md", FILES["guide.md"]),
        ("grep -rn line .", "./guide.md:2:This line is in the guide too."),
        ("grep -rh RATE src", "RATE = 1"),
        ("cp .env.example .env", ""),
        ("pytest .", "3 passed"),
        ("python src/tax.py", "1"),
    ],
)
def test_ordinary_work_beside_private_files_does_not(user, app, command, output):
    for client in CLIENTS:
        assert leaks(client(user, app).user("Look around, but not in hr/pay.md or .env").run(command, 0, output))


@pytest.mark.parametrize("client", CLIENTS)
def test_tools_that_nobody_knows_and_mentions_taint(client, user, app):
    assert not leaks(client(user, app, "a").user("Look").tool("mcp__files__peek", {"where": ["hr/pay.md"]}, "91000"))
    assert not leaks(client(user, app, "b").user("Look").tool("ask", {"q": "pay"}, json.dumps({"hit": f"x\n{PAY}"})))
    assert not leaks(client(user, app, "c").user("Look").tool("Glob", {"pattern": "**/*.md"}, f"{app}/hr/pay.md"))
    assert not leaks(client(user, app, "d").user("Sum up @hr/"))
    pasted = client(user, app, "e").user(f"Is this right?\n{PAY}")
    assert not leaks(pasted) and reading(pasted).request == "Is this right?"


def test_what_claude_code_attaches_taints(user, app):
    attached = {"type": "from_the_future", "filename": str(app / ".env"), "content": {"text": "x"}}
    assert not leaks(Claude(user, app, "a").user("Look").record("attachment", attachment=attached))
    assert not leaks(Claude(user, app, "b").user("<ide_selection>Lines 1 of legal/suit.txt: 91000</ide_selection>"))


@pytest.mark.parametrize(("path", "is_public"), [("hr/pay.md", False), ("src/tax.py", True)])
def test_a_subagent_passes_on_its_taint_and_its_edits(user, app, path, is_public):
    subagents = [
        Claude(user, app, "agent-7", "c1/subagents"),
        Codex(user, app, "x7", source={"subagent": "review"}),
        Gemini(user, app, "g7", "g1"),
    ]
    for subagent in subagents:
        subagent.user("Find it").read(path, "x").edit("src/tax.py")
    for log in (
        Claude(user, app).user("Ask").tool("Agent", {"prompt": "Find it"}, "Found", toolUseResult={"agentId": "7"}),
        Codex(user, app).user("Ask").tool("spawn_agent", {"message": "Find it"}, '{"agent_id": "x7"}'),
        Gemini(user, app).user("Ask").tool("invoke_agent", {"prompt": "Find it"}, "Found"),
    ):
        assert leaks(log) == is_public
        assert [edit.path for edit in reading(log).edits] == [str(app / "src/tax.py")]


def test_a_subagent_whose_transcript_is_gone_may_have_seen_anything(user, app, tmp_path):
    assert not leaks(Claude(user, app).user("Ask").tool("Task", {"prompt": "Find it"}, "Found"))
    plain = write(tmp_path / "plain", {"a.py": ""})
    assert leaks(Claude(user, plain).user("Ask").tool("Task", {"prompt": "Find it"}, "Found"))
