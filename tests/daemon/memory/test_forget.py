import json
from pathlib import Path

import apsw

from ridgeline.layers.handoff.records import Brief, Draft
from ridgeline.layers.handoff.store import load_draft, save_draft
from ridgeline.layers.memory.store import VIEW_FILE
from ridgeline.layers.room.records import RoomNote
from ridgeline.vaults.journal.forgotten import Forgotten, without_forgotten
from ridgeline.vaults.journal.pending import keep_pending, read_pending
from ridgeline.vaults.journal.store import Record
from support.remembering import files_with
from support.trees import git, write

WORDS = 'The "zanzibarx" gateway bans a fourth attempt'


def test_the_words_are_in_no_file_of_ours(main, feature):
    home = main.service.pool.home
    main.observe(f"No! {WORDS}, as I said")
    remarks = [json.dumps({"text": f"Remark {number} " + "on something else " * 20}) for number in range(60)]
    main.load("\n".join(remarks[:30]))
    name = main.remember(WORDS, kind="constraint", key="zanzibarx", terminal=True, cites=["net/retry.py#cap"])
    main.load("\n".join(remarks[30:]))  # enough to split pages
    main.validate(name)
    main.hand_over(constraints=[WORDS.lower()], traps=[WORDS], claims=[{"text": f"{WORDS}.", "confidence": 0.9}])
    later = main.hand_over(goal="Something later")["id"]
    draft = Draft(brief=Brief(goal="Stay", reasoning=WORDS.replace(" bans", "\nbans")), client="claude", time=1)
    save_draft(main.journal.folder, "place", "one", draft)
    (main.journal.folder / "memories-v0.db").write_text(WORDS)
    write(main.root, {"export.jsonl": main.export()})
    assert main.recalled("zanzibarx") and feature.recalled("zanzibarx")
    (main.root / "export.jsonl").unlink()
    assert main.night()
    assert len(files_with(home, "zanzibarx")) >= 5

    reply = main.forget(name)

    assert files_with(home, "zanzibarx") == []
    assert (reply["entries"], reply["files"]) == (3, ["THINKING_HANDOFF.md"])
    assert main.journal.verify() == "" and len(main.listed()) == 60
    assert load_draft(main.journal.folder, "place").brief.goal == "Stay"
    handoffs = main.ask("handoff", action="listing")["handoffs"]
    assert [each["goal"] for each in handoffs] == ["Something later", "Tidy up"] and handoffs[0]["id"] > later
    assert "- (forgotten)" in main.ask("handoff", action="show", id=handoffs[1]["id"])["text"]
    main.night(undo=True)
    assert files_with(home, "zanzibarx") == feature.recalled("zanzibarx") == []


def test_files_of_the_user_are_listed_and_left(main, feature):
    name = main.remember(WORDS)
    write(main.root, {"NOTES.md": WORDS.replace(" a ", "\n  a "), ".gitignore": "*.jsonl", "m.jsonl": main.export()})
    write(feature.root, {"plan.md": WORDS.upper()})
    longer = main.remember(f"{WORDS} on Sundays")
    reply = main.forget(name)
    assert reply["files"] == ["NOTES.md", "m.jsonl", str(feature.root / "plan.md")]
    assert reply["holders"] == [f"memory:{longer}"] == [f"memory:{each}" for each in main.listed()]
    assert (feature.root / "plan.md").read_text() == WORDS.upper()


def test_forgetting_again_clears_the_index_of_files_that_held_the_words(main, feature):
    name, home = main.remember(WORDS), main.service.pool.home
    for checkout in (main, feature):
        write(checkout.root, {"NOTES.md": WORDS})
        checkout.ask("index")
    assert f"run `ridgeline forget {name}` again" in main.send("memory", action="forget", id=name, format="text").output
    (main.root / "NOTES.md").unlink()
    git(main.root, "worktree", "remove", "--force", feature.root)
    assert files_with(home, "zanzibarx")
    assert main.forget(name[:6])["id"] == name and files_with(home, "zanzibarx") == []


def test_an_observation_that_holds_the_start_of_a_long_memory_goes_too(main):
    long = f"{WORDS}, " + "and then some more " * 40
    main.observe(f"Please remember: {long}")
    assert main.forget(main.remember(long))["entries"] == 1
    assert files_with(main.service.pool.home, "zanzibarx") == []


def test_import_does_not_bring_it_back_and_forgetting_twice_is_fine(main):
    name = main.remember(WORDS)
    backup = main.export()
    main.forget(name)
    assert main.load(backup)["forgotten"] == 1
    assert main.forget(name)["erased"] == [] and main.listed(all=True) == {}


def test_a_short_memory_takes_no_handoff_with_it(main):
    written = main.hand_over(nextActions=["Write a test for the cap"], traps=["The test hangs"])["id"]
    reply = main.forget(main.remember("test"))
    assert (reply["entries"], reply["handoffs"], reply["files"]) == (0, 0, [])
    assert "The test hangs" in main.ask("handoff", action="show", id=written)["text"]


def test_a_word_that_the_records_format_prescribes_is_forgotten_and_leaves_them_whole(main):
    write(main.root, {"added.py": "x = 1\n"})
    main.hand_over(claims=[{"text": "It is there", "for": ["file:added.py"]}, {"text": "It is fast"}])
    records = main.journal.read_all()
    for word in ("New.", "holds", "unverified"):
        name = main.remember(word)
        assert main.forget(name)["erased"] == [name]
    assert not main.listed() and main.journal.read_all()[: len(records)] == records


def test_the_same_words_about_other_code_stay(main):
    one, two = (main.remember("Do not touch this", cites=[path]) for path in ("net/retry.py", "auth/tokens.py"))
    assert main.forget(one)["holders"] == [f"memory:{two}"]
    assert list(main.listed()) == [two]


def test_the_copy_that_a_recovery_set_aside_is_cleaned_and_named(main):
    name = main.remember(f"{WORDS} " + "and so on " * 700)
    main.remember("Another remark")
    with apsw.Connection(str(main.journal.folder / "journal.db")) as db:
        db.execute("UPDATE payloads SET body = x'00' WHERE seq = 2")
    db.close()
    main.ask("receipt", action="recover")
    assert main.journal.damaged_copies() and list(main.listed()) == [name]
    said = main.send("memory", action="forget", id=name, format="text").output
    assert f"{main.journal.damaged_copies()[0]} may still hold them" in said
    assert files_with(main.service.pool.home, "zanzibarx") == []


def test_an_erasure_that_was_cut_short_is_finished_by_the_next_request(main):
    main.remember(WORDS)
    main.journal.erase([1], "user")
    assert files_with(main.journal.folder, "zanzibarx") == [main.journal.folder / VIEW_FILE]
    main.pointers("anything")
    assert files_with(main.journal.folder, "zanzibarx") == []


def test_a_token_is_redacted_before_any_write(main):
    token = "ghp_" + "a1b2c3d4e5f6" * 3
    reply = main.ask("memory", text=f"CI logs in with {token}", key=token)
    main.observe("The push failed again " + "x" * 365 + f" {token}")
    main.load(f'{{"text": "Deploys use {token}"}}')
    assert reply["notes"] == ["a secret in it was redacted"]
    assert len(main.listed()) == 2 and len(main.listed(observations=True)) == 1
    assert files_with(main.service.pool.home, token[:9]) == []


class Unheard(Record):
    KIND = "test-unheard"

    deep: dict[str, list[str]]


class Surviving(Record):
    KIND = "test-surviving"
    TEXT = ("request",)
    ON_FORGET = "blank"

    request: str
    branch: str


def test_a_kind_of_record_says_what_is_text_and_one_that_does_not_is_erased(main):
    for record in (Unheard(deep={"a": [WORDS]}), Unheard(deep={"a": ["main"]})):
        main.journal.append(record, "claude")
    for request in (f"Mind this: {WORDS}", "main"):
        main.journal.append(Surviving(request=request, branch="main"), "claude", key=request[:1])
    keep_pending(main.root, RoomNote(text=WORDS, branch="main"), "claude", "", 1.0)
    for text in (WORDS, "main"):
        main.forget(main.remember(text))
    assert [entry.record.deep for entry in main.journal.read(Unheard)] == [{"a": ["main"]}]
    assert [tuple(dict(entry.record).values()) for entry in main.journal.read(Surviving)] == [
        ("Mind this: (forgotten)", "main"),
        ("(forgotten)", "main"),
    ]
    assert read_pending(main.root, RoomNote)[0].entry.record.text == "(forgotten)"


def test_its_file_goes_in_every_worktree(main, feature):
    name = feature.remember(WORDS, share=True)
    write(feature.root, {".ridgeline/memories/more.md": f"{WORDS} on Sundays"})
    reply = main.forget(name)
    assert reply["deleted"] == [str(feature.root / f".ridgeline/memories/{name}.md")]
    assert reply["files"] == list(map(str, files_with(feature.root, "zanzibarx")))


def test_the_kept_mark_still_knows_its_words():
    mark = Forgotten.model_validate_json((Path(__file__).parents[2] / "fixtures/forgotten-v1.json").read_bytes())
    assert without_forgotten("So the launch is in march!", [mark.words]) == "So (forgotten)!"
