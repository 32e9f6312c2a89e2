"""An index of messages, which is what commits and conversations are made of. Like any index, it is disposable.

It lies apart from the index of the files, so that messages never move the statistics of the code.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..database import fts_phrase, open_derived

_FORMAT = 1
HISTORY_FILE = f"history-v{_FORMAT}.db"
CONVERSATIONS_FILE = f"conversations-v{_FORMAT}.db"

_TABLES = """
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, key TEXT NOT NULL, time INTEGER NOT NULL, tier INTEGER NOT NULL,
    author TEXT NOT NULL, text TEXT NOT NULL, paths TEXT NOT NULL,
    title TEXT NOT NULL, body TEXT NOT NULL, context TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_source ON messages (source);
CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(
    title, body, context, content=messages, content_rowid=id, tokenize=ascii
);
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
"""
"""The first release set no format number, so this script also meets files that have their tables already."""
_FIELDS = "source, key, time, tier, author, text, paths, messages.title, messages.body, messages.context"


class Message(NamedTuple):
    """A commit's message, or something that was said in a conversation. All of it is redacted."""

    source: str
    """What it was read from: a commit's hash, or a transcript's path."""
    key: str
    """What `read` takes."""
    time: int
    tier: int
    author: str
    text: str
    paths: tuple[str, ...]
    """The files that the commit changed, or that the conversation had opened by then."""
    title: str
    body: str
    context: str
    """With the two above, its search terms. These are of a commit's paths, or of the request that an agent answers."""


class Coverage(NamedTuple):
    """What a search of an index would miss, after it was brought up to date."""

    note: str = ""
    unfinished: bool = False
    """Asking again will index more."""


class MessageIndex:
    """One connection to such an index. One thread uses it at a time."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._db = open_derived(file, _TABLES, _FORMAT)

    def close(self) -> None:
        """Closes the connection."""
        self._db.close()

    def meta(self, key: str) -> str:
        """A stored remark on the state of the index; empty if there is none."""
        return self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).get or ""

    def set_meta(self, key: str, value: str) -> None:
        """Stores such a remark."""
        self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))

    def require_rules(self, rules: str) -> None:
        """Empties the index if it was made under other rules, which may have let in what these keep out."""
        if self.meta("rules") != rules:
            with self._db:
                self._db.execute("DROP TABLE search; DROP TABLE messages; DROP TABLE sources; DROP TABLE meta")
                self._db.execute(_TABLES)
                self.set_meta("rules", rules)

    def stamps(self) -> dict[str, str]:
        """The sources that were read, each with what tells whether it has changed since."""
        return dict(self._db.execute("SELECT name, stamp FROM sources"))

    def replace(self, stamps: dict[str, str], messages: Iterable[Message]) -> None:
        """Stores all the messages of these sources, in place of those that they had."""
        with self._db:
            self.remove(stamps)
            self._db.executemany("INSERT INTO sources VALUES (?, ?)", stamps.items())
            last = self._db.execute("SELECT coalesce(max(id), 0) FROM messages").get
            rows = ((*each[:6], "\0".join(each.paths), *each[7:]) for each in messages)
            self._db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            self._db.execute(
                "INSERT INTO search (rowid, title, body, context) "
                "SELECT id, title, body, context FROM messages WHERE id > ?",
                (last,),
            )

    def remove(self, sources: Iterable[str]) -> None:
        """Takes these sources and their messages out."""
        names = [(name,) for name in sources]
        with self._db:
            self._db.executemany(
                "INSERT INTO search (search, rowid, title, body, context) "
                "SELECT 'delete', id, title, body, context FROM messages WHERE source = ?",
                names,
            )
            self._db.executemany("DELETE FROM messages WHERE source = ?", names)
            self._db.executemany("DELETE FROM sources WHERE name = ?", names)

    def count(self, any_of: Sequence[str] = ()) -> int:
        """How many messages there are; with `any_of`, how many hold one of these terms."""
        if not any_of:
            return self._db.execute("SELECT count(*) FROM search_docsize").get
        return self._db.execute("SELECT count(*) FROM search(?)", (_any_of(any_of),)).get

    def best(self, any_of: Sequence[str], strictest_tier: int, limit: int) -> list[Message]:
        """The messages that hold these terms, the best by BM25 first."""
        return self._messages(
            "FROM search(?) JOIN messages ON id = search.rowid WHERE tier <= ? "
            "ORDER BY bm25(search, 3, 1, 0.3), time DESC, key LIMIT ?",
            (_any_of(any_of), strictest_tier, limit),
        )

    def paths_of_best(self, any_of: Sequence[str], strictest_tier: int, limit: int) -> list[list[str]]:
        """The files of about the messages that `best` gives, in half the time: only the best matches are looked up."""
        rows = self._db.execute(
            "WITH found AS MATERIALIZED (SELECT rowid AS id, bm25(search, 3, 1, 0.3) AS score FROM search(?1)) "
            "SELECT paths FROM found JOIN messages USING (id) WHERE tier <= ?2 "
            "AND score <= coalesce((SELECT score FROM found ORDER BY score LIMIT 1 OFFSET 3 * ?3), 0) "
            "ORDER BY score, time DESC, key LIMIT ?3",
            (_any_of(any_of), strictest_tier, limit),
        )
        return [list(filter(None, paths.split("\0"))) for (paths,) in rows]

    def with_key(self, key: str) -> list[Message]:
        """The message with this key, and the one after it in its source, if any."""
        return self._messages(
            "FROM messages JOIN (SELECT id AS first, source AS origin FROM messages WHERE key = ? "
            "ORDER BY time DESC, source LIMIT 1) ON source = origin AND id >= first ORDER BY id LIMIT 2",
            (key,),
        )

    def _messages(self, clauses: str, values: tuple[str | int, ...]) -> list[Message]:
        found = [Message(*row) for row in self._db.execute(f"SELECT {_FIELDS} {clauses}", values)]
        return [each._replace(paths=tuple(filter(None, str(each.paths).split("\0")))) for each in found]


def _any_of(terms: Sequence[str]) -> str:
    return " OR ".join(map(fts_phrase, terms))
