import errno
import itertools
import random
import shutil
import subprocess
import sys
import threading
from contextlib import closing

import apsw
import pytest

from ridgeline.vaults.errors import RefusedError
from ridgeline.vaults.journal.store import DamagedJournalError, Journal, Record, Tombstone, chain
from support.disk_faults import KILLED, in_child, kill_at, room_for
from support.trees import git, repository, write


class Note(Record):
    KIND = "note"
    text: str


class Other(Record):
    KIND = "other"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def journal(home, tmp_path):
    return Journal(home, write(tmp_path / "project", {}))


def fill(journal, count=5):
    with journal.transaction():
        for number in range(1, count + 1):
            journal.append(Note(text=f"note {number}"), "ann")


def texts(journal, **options):
    return [entry.record.text for entry in journal.read(Note, **options)]


def tamper(journal, sql, *values):
    with closing(apsw.Connection(str(journal.folder / "journal.db"))) as db:
        db.pragma("secure_delete", True)  # or a recovery finds what was deleted
        db.execute(sql, values)


def test_reading_creates_nothing(journal, home):
    assert (journal.read(Note), journal.head().seq, journal.verify(), journal.count(Note)) == ([], 0, "", 0)
    assert not home.exists()


def test_reads_by_kind_key_and_position(journal):
    journal.clock = lambda: 1234.5
    journal.append(Note(text="a"), "ann", key="k")
    journal.append(Other(), "bob")
    journal.append(Note(text="b"), "ann")
    third = journal.append(Note(text="c"), "cy", key="k")
    assert texts(journal) == ["a", "b", "c"]
    assert texts(journal, since=1) == texts(journal, last=2) == ["b", "c"]
    assert texts(journal, key="k") == ["a", "c"]
    assert [entry.seq for entry in journal.read(Note, Other)] == [1, 2, 3, 4]
    assert journal.get(Note, 4) == third
    assert (third.time, third.actor) == (1234.5, "cy")
    assert journal.get(Note, 2) is journal.get(Note, 10**30) is None


def test_a_transaction_lands_whole_or_not_at_all(journal):
    fill(journal, 1)
    seen = []
    with pytest.raises(ZeroDivisionError), journal.transaction():
        journal.append(Note(text="doomed"), "ann")
        journal.erase([1], "ann")
        assert texts(journal) == ["doomed"]
        reader = threading.Thread(target=lambda: seen.extend(texts(journal)))
        reader.start()
        reader.join()
        raise ZeroDivisionError
    assert seen == texts(journal) == ["note 1"]
    assert journal.verify() == ""


def test_erased_words_are_in_no_file(journal, home):
    chance, live, gone = random.Random(4), {}, []
    for round_ in range(12):
        with journal.transaction():
            for number in range(60):
                word = f"<w{round_}-{number}>"
                live[journal.append(Note(text=word * chance.choice([1, 9, 60, 900])), "ann", key=f"k{round_}").seq] = (
                    word
                )
        chosen = chance.sample(sorted(live), 25)
        assert journal.erase(chosen, "ann") == sorted(chosen)
        gone += [live.pop(seq) for seq in chosen]
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert not [word for word in gone if word.encode() in stored]
    assert all(word.encode() in stored for word in live.values())
    assert [entry.seq for entry in journal.read(Note)] == sorted(live)
    assert "k0" in journal.erased_keys(Note)
    assert journal.verify() == ""


def test_erasing_twice_or_a_tombstone_does_nothing(journal):
    fill(journal)
    journal.erase([2], "ann")
    assert journal.erase([2, 6, 99], "ann") == []
    assert [entry.record.erased for entry in journal.read(Tombstone)] == [[2]]


SWAP = "".join(
    f"UPDATE {table} SET seq = {new} WHERE seq = {old};"
    for table in ("entries", "payloads")
    for old, new in ((2, 99), (4, 2), (99, 4))
)


@pytest.mark.parametrize(
    ("sql", "named", "left"),
    [
        (
            "UPDATE payloads SET body = CAST(replace(body, 'note', 'nope') AS BLOB) WHERE seq = 3",
            "entry 3 was altered",
            4,
        ),
        ("UPDATE entries SET actor = 'eve' WHERE seq = 3", "entry 3 was altered", 4),
        ("UPDATE entries SET hash = 'text' WHERE seq = 3", "entry 3 was altered;", 4),
        ("DELETE FROM payloads WHERE seq = 3", "entry 3 was altered", 4),
        ("UPDATE entries SET erased = 1 WHERE seq = 3", "entry 3 was erased without a tombstone", 5),
        ("DELETE FROM entries WHERE seq = 1", "entry 1 was removed", 4),
        ("DELETE FROM entries WHERE seq IN (2, 3)", "entries 2 to 3 were removed", 3),
        ("DELETE FROM entries WHERE seq = 5", "entry 5 was removed", 4),
        (SWAP, "entry 4 was reordered: it stands at 2, entry 2 was reordered: it stands at 4;", 3),
        ("DROP TABLE payloads", "cannot be read", 0),
    ],
)
def test_damage_is_named_and_the_rest_recovered(journal, sql, named, left):
    fill(journal)
    tamper(journal, sql)
    assert named in journal.verify()
    assert named in journal.damage()
    recovery = journal.recover()
    assert (recovery.kept, len(recovery.lost), journal.damaged_copies()) == (left, 5 - left, [recovery.damaged_copy])
    assert journal.verify() == ""
    assert [entry.record.text == f"note {entry.seq}" for entry in journal.read(Note)] == [True] * left
    assert journal.append(Note(text="after"), "ann").seq == 7


def test_an_entry_rewritten_with_a_fitting_hash_breaks_the_next_link(journal):
    fill(journal)
    with closing(apsw.Connection(str(journal.folder / "journal.db"))) as db:
        forged = list(chain.rows_after(db, 0))[2]._replace(actor="eve")
    tamper(journal, "UPDATE entries SET actor = 'eve', hash = ? WHERE seq = 3", forged.expected_hash())
    assert "entry 3 was altered" in journal.verify()


def test_a_read_never_serves_an_altered_entry(journal):
    fill(journal, 2)
    tamper(journal, "UPDATE entries SET actor = 'eve' WHERE seq = 1")
    assert texts(journal) == ["note 2"]
    assert "entry 1 was altered" in journal.damage()


def test_nothing_is_written_over_a_lost_tail(journal):
    fill(journal)
    (journal.folder / "journal.db").unlink()
    assert "entries 1 to 5 were removed" in journal.damage()
    with pytest.raises(DamagedJournalError):
        journal.append(Other(), "ann")
    assert "entries 1 to 5 were removed" in journal.verify()


def test_a_file_cut_short_gives_back_its_early_entries(journal):
    fill(journal, 1000)
    journal.erase([7], "ann")
    file = journal.folder / "journal.db"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert "damaged" in journal.verify()
    assert journal.recover().kept > 300
    assert texts(journal)[5:7] == ["note 6", "note 8"]
    assert journal.verify() == ""


def test_a_flipped_bit_is_named_or_harmless_and_costs_one_entry_at_most(journal):
    with journal.transaction():
        notes = [journal.append(Note(text="x" * 9000 * (n == 7) + str(n)), "ann", key=str(n)) for n in range(45)]
    file, head = journal.folder / "journal.db", journal.folder / "head"
    sound, chance, losses = {each: each.read_bytes() for each in (file, head)}, random.Random(5), set()
    file_header, schema = (0, 16, 18, 20, 28, 47, 60, 63, 100, 104), (3700, 3900, 4090)
    page_headers = [page + chance.choice([0, 4, 8]) for page in range(4096, len(sound[file]), 4096)]
    anywhere = chance.sample([at for at, byte in enumerate(sound[file]) if byte not in b"\0x"], 15)
    for target, at in [(head, 0), (head, 9), *((file, at) for at in (*file_header, *schema, *page_headers, *anywhere))]:
        for each, data in sound.items():
            each.write_bytes(data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :] if each == target else data)
        if fault := journal.verify():
            assert "journal recover" in fault
        lost = journal.recover().lost if fault else []
        assert len(lost) <= 1
        assert [entry.record for entry in journal.read(Note)] == [each.record for each in notes if each.seq not in lost]
        journal.append(Other(), "ann")
        assert journal.verify() == ""
        losses.add(len(lost))
    assert losses == {0, 1}


def test_an_entry_that_claims_to_be_gigabytes_long_is_damage(journal):
    def varint(number):
        return bytes(number >> shift & 0x7F | 0x80 * bool(shift) for shift in (28, 21, 14, 7, 0))

    for text in ("before", "okapi", "after"):
        journal.append(Note(text=text), "ann")
    file, length = journal.folder / "journal.db", 1_500_000_000
    data = bytearray(file.read_bytes())
    page = data.index(b"okapi") // 4096 * 4096
    # A cell as SQLite writes it (size, row id, header), in the page's free space. The second row then points to it.
    cell = varint(7 + length) + bytes([2, 7, 0]) + varint(12 + 2 * length)
    data[page + 20 : page + 20 + len(cell)] = cell
    data[page + 10 : page + 12] = (20).to_bytes(2)
    file.write_bytes(data)
    assert "too big" in journal.verify() and "journal recover" in journal.verify()
    assert len(journal.recover().lost) <= 1
    assert {"before", "after"} <= set(texts(journal)) and journal.verify() == ""


def test_an_entry_counts_as_written_though_the_head_cannot_follow(journal, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(journal, 1)
    monkeypatch.setattr(chain, "write_atomically", no_room)
    journal.append(Note(text="late"), "ann")
    assert (texts(journal), journal.verify()) == (["note 1", "late"], "")


def test_a_newer_format_is_refused_and_left_alone(journal):
    fill(journal)
    tamper(journal, "PRAGMA user_version = 2")
    before = (journal.folder / "journal.db").read_bytes()
    for use in (journal.head, journal.recover, lambda: journal.append(Other(), "ann")):
        with pytest.raises(RefusedError, match="newer Ridgeline"):
            use()
    assert "newer Ridgeline" in journal.verify()
    assert (journal.folder / "journal.db").read_bytes() == before


def test_worktrees_share_it_and_it_follows_a_move(home, tmp_path):
    main = repository(tmp_path / "api", {"a.txt": "a"})
    git(main, "worktree", "add", tmp_path / "side")
    fill(Journal(home, tmp_path / "side"), 1)
    git(main, "worktree", "remove", tmp_path / "side")
    shutil.move(main, tmp_path / "moved")
    assert texts(Journal(home, tmp_path / "moved")) == ["note 1"]
    assert texts(Journal(home, repository(tmp_path / "api", {"a.txt": "a"}))) == []


def test_a_folder_keeps_its_journal_when_it_becomes_a_repository(journal, home, tmp_path):
    fill(journal, 1)
    repository(tmp_path / "project", {})
    journal.append(Note(text="later"), "ann")
    shutil.move(tmp_path / "project", tmp_path / "moved")
    assert texts(Journal(home, tmp_path / "moved")) == ["note 1", "later"]
    assert texts(Journal(home, write(tmp_path / "project", {}))) == []


def test_a_kill_at_each_write_leaves_the_journal_as_before_or_as_after(journal, home):
    def change():
        with journal.transaction():
            journal.append(Note(text="new"), "ann")
            journal.erase([1], "ann")

    fill(journal, 2)
    seen = set()
    for _ in after_each_kill(home, change):
        seen.add(tuple(texts(journal)))
        journal.append(Other(), "ann")
        assert journal.verify() == ""
    assert seen == {("note 1", "note 2"), ("note 2", "new")}


def test_a_kill_at_each_write_of_the_first_entry_leaves_a_usable_journal(journal, home):
    home.mkdir()
    for _ in after_each_kill(home, lambda: fill(journal, 1)):
        journal.append(Note(text="next"), "ann")
        assert (texts(journal) in (["next"], ["note 1", "next"]), journal.verify()) == (True, "")


def test_a_kill_at_each_write_of_a_recovery_loses_nothing_more(journal, home):
    fill(journal, 3)
    tamper(journal, "UPDATE entries SET actor = 'eve' WHERE seq = 2")
    for _ in after_each_kill(home, journal.recover):
        if journal.verify():
            journal.recover()
        assert (texts(journal), journal.verify()) == (["note 1", "note 3"], "")


def test_erasing_reaches_the_copy_that_a_killed_recovery_left(journal):
    fill(journal, 1)
    shutil.copy(journal.folder / "journal.db", journal.folder / "journal.draft")
    journal.erase([1], "ann")
    assert not [file for file in journal.folder.iterdir() if b"note 1" in file.read_bytes()]


def test_a_full_disk_is_not_taken_for_damage(journal):
    def refusal():
        with pytest.raises(RefusedError) as raised:
            fill(journal, 100)
        return str(raised.value)

    fill(journal, 1)
    for room in (0, 10_000, (journal.folder / "journal.db").stat().st_size):
        assert in_child(room_for(room), refusal).endswith("free space")
        assert (texts(journal), journal.verify()) == (["note 1"], "")


def after_each_kill(home, action):
    """Yields with the state folder as each kill left it, and last as the action leaves it."""
    saved = shutil.copytree(home, home.with_name("saved"))
    for step in itertools.count():
        ended = in_child(kill_at(step), action)
        yield
        if ended != KILLED:
            break
        shutil.rmtree(home)
        shutil.copytree(saved, home)
    assert step > 10


WRITER = """
import sys
from pathlib import Path
from ridgeline.vaults.journal.store import Journal, Record
class Note(Record):
    KIND = "note"
    text: str
journal = Journal(Path(sys.argv[1]), Path(sys.argv[2]))
for number in range(10**6):
    with journal.transaction():
        for half in "ab":
            journal.append(Note(text=f"{sys.argv[3]}-{number}{half}"), "writer")
    print(f"{sys.argv[3]}-{number}b", flush=True)
"""


def test_killed_writers_lose_nothing_that_was_acknowledged(home, tmp_path):
    root = repository(tmp_path / "project", {})
    command = [sys.executable, "-c", WRITER, str(home), str(root)]
    writers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in "xyz"]
    acknowledged = []
    for writer in writers:
        assert writer.stdout
        acknowledged += [writer.stdout.readline().strip() for _ in range(5)]
        writer.kill()
        acknowledged += writer.communicate()[0].split()
    journal = Journal(home, root)
    stored = texts(journal)
    assert set(acknowledged) <= set(stored)
    assert [text[:-1] for text in stored[::2]] == [text[:-1] for text in stored[1::2]]
    assert journal.verify() == ""
