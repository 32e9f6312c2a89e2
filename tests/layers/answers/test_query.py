"""One answer from code, memories and commits; what it costs; and when it admits to doubt."""

import cProfile
import subprocess
import sys

from support.remembering import FILES, RETRY, Checkout, Clock
from support.trees import commit, repository, write


def handlers(count):
    return {
        f"{area}/handler{number}.py": f"def show_{area}_{number}(page):\n    # keeps the page that was open\n"
        f"    return page.load({number})\n"
        for number in range(count)
        for area in ("mail", "shop")
    }


def test_a_memory_a_commit_and_the_code_share_two_rounds_that_lose_nothing(service, tmp_path):
    app = Checkout(service, repository(tmp_path, FILES), Clock())
    asked = "Why was tenacity dropped for the token"
    write(app.root, {"net/retry.py": RETRY + "\n\ndef drop_tenacity(token):\n    del token\n"})
    code = [each["symbol"] for each in app.pointers(asked)]
    commit(app.root, "Drop tenacity for the token\n\n" + "It swallowed interrupts.\n" * 200)
    app.remember("We dropped tenacity for the token, " + "since it hid errors; " * 60)
    first, second = (app.pointers(asked, round=number) for number in (1, 2))
    assert [each["vault"] for each in first] == ["history", "project", "project"] and second[-1]["vault"] == "memory"
    assert all(each["excerpt"] for each in first)
    assert [each["symbol"] for each in first + second if each["vault"] == "project"][:3] == code


def test_near_names_its_file_when_the_last_pointer_is_not_code(service, tmp_path):
    source = "".join(f"def polish_{name}(gizmo):\n    return gizmo.{name}\n\n\n" for name in "abcdef")
    app = Checkout(service, repository(tmp_path, {"gizmo.py": source}), Clock())
    assert app.ask("query", text="polish gizmo")["near"][0].startswith("#")
    app.remember("Polish a gizmo gently")
    answer = app.ask("query", text="polish gizmo")
    assert answer["pointers"][-1]["vault"] == "memory"
    assert answer["near"] and all(target.startswith("gizmo.py#") for target in answer["near"])


def test_plain_words_that_fit_all_over_are_weak_and_the_codes_own_are_not(open_project):
    project = open_project(handlers(12) | FILES)
    unsure = project.query("how does it keep the open page")
    assert unsure.status == "weak" and "many places" in unsure.notes[0] and unsure.near
    assert project.query("how is the session token rotated").status == "ok"


def test_a_warm_query_takes_few_calls(service, tmp_path):
    root = repository(tmp_path, handlers(40) | FILES)
    request = {"root": str(root), "text": "Fix the page that is kept open in the shop", "sweep": False}
    service.call("query", request)
    with cProfile.Profile() as profile:
        assert "handler" in service.call("query", request).output
    assert sum(each.callcount for each in profile.getstats() if not isinstance(each.code, str)) < 2500


def test_a_query_for_code_loads_no_other_feature(tmp_path):
    program = (
        "import sys; from ridgeline.daemon.service import Service; service = Service(); "
        f"service.call('query', {{'root': {str(repository(tmp_path, FILES))!r}, 'text': 'Fix the token'}}); "
        "service.close(); print(*sys.modules)"
    )
    for _ in ("index", "ask"):
        loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "answers.spend_bytes" in loaded
    assert not [name for name in ("handoff", "receipts", "transcripts", "redaction", "commit_index") if name in loaded]
