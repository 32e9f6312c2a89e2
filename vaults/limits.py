"""Every stated limit, in one place. docs/reference.md lists them."""

MAX_POINTERS = 3
MAX_POINTER_LINES = 30
MAX_REPLY_BYTES = 2048
MIN_REPLY_BYTES = 256
MAX_ROUNDS = 2

MAX_QUERY_BYTES = 1_000_000
MAX_REQUEST_BYTES = 100_000
MAX_EVENT_BYTES = 5_000_000
"""For what a hook saw, and for an edit to be checked."""
MAX_IMPORT_BYTES = 100_000_000
MAX_READ_LINES = 200
MAX_ASKED_LINES = 600
"""For a range with both its ends, and for a symbol that then is whole. Only its characters limit a function."""
MAX_READ_TARGETS = 20
MAX_CONTEXT_LINES = 100
MAX_COUNTED_FILES = 500
"""How many files `refs` names for the lines that it leaves out. The rest are counted by folder."""
MAX_SHOWN_BYTES = 36_000
"""The most that `refs` widens its cap to. Gemini CLI cuts a tool's reply at 40,000 characters."""
DEFAULT_FOLD_TOKENS = 1000

MAX_FILE_BYTES = 2_000_000
MAX_SOURCE_BYTES = 20_000_000
"""For source code, which amalgamations and generators make larger than any other text worth searching."""
MAX_DOCUMENT_BYTES = 50_000_000
"""For PDFs and notebooks, whose bytes are mostly pictures. Their text is held to `MAX_FILE_BYTES`."""
MAX_LINE_CHARS = 10_000
"""How much of one line is indexed and shown."""
MAX_IMPLICIT_FILES = 100_000
MAX_WATCHED_BARE_FOLDERS = 200
"""If more folders than this hold nothing to index, they get no watches, and each question looks at their stamps."""
MAX_SETTINGS_BYTES = 1_000_000

REGEX_SECONDS = 10.0
"""After this long, `refs --regex` answers with what it has found."""
MAX_REGEX_STEPS = 10_000
"""The size of a compiled pattern. With the next limit it bounds one call of RE2, which cannot be interrupted."""
MAX_MATCH_BYTES = 25_000
PARSE_SECONDS = 5.0
WORKER_SECONDS = 60.0
"""After this long on one batch of files, a worker counts as stuck and is killed."""
SWEEP_WAIT_SECONDS = 30.0
"""How long a question waits for another process's sweep before it is answered from a partial index."""
INDEX_WAIT_SECONDS = 600.0
IDLE_PROJECT_SECONDS = 1800.0
MAX_DAEMON_BYTES = 500_000_000
"""Above this, the daemon unloads the indexes of all projects but the one that was asked last, and trims that one."""
MAX_HISTORY_COMMITS = 100_000
HISTORY_WAIT_SECONDS = 3.0
"""How long a question that only draws on history waits for its index."""
WHY_SECONDS = 10.0
"""For each git command that `why` runs."""
MAX_PLAN_TASKS = 1_000
MAX_IMPACT_FILES = 500
