"""Why a path stays out of the index. Code decides by the cause; the words are only for people."""

from enum import StrEnum, unique


@unique
class SkipCause(StrEnum):
    """A reason to skip a file or folder. Its value is the wording, with `{}` for each detail."""

    # What is, or is not, on the disk
    MISSING = "no such file"
    OUTSIDE_ROOT = "not a path inside the root"
    CANNOT_READ = "cannot be read ({})"
    NAME_NOT_UTF8 = "its name is not UTF-8 (rename it)"
    FOLDER = "a folder, not a file"
    SPECIAL_FILE = "not a regular file"
    LINK = "a link to {}"
    LINK_OUT = "a link out of the root (to search there: ridgeline vault add)"
    LINKED_FOLDER = "{} is {}"

    # Not the project's own work
    OWN_OUTPUT = "Ridgeline's own output"
    OWN_STATE = "Ridgeline's own state"
    GIT_RECORDS = "a repository's own records"
    IGNORED = "ignored by git (see .gitignore, .git/info/exclude and your global excludes)"
    WORKTREE = "another worktree, so a copy of the same files (ask from inside it)"
    NOT_CHECKED_OUT = "a submodule that is not checked out (git submodule update --init)"
    INSTALLED = "installed packages or caches (to search them: ridgeline vault add)"

    # Settings and tiers
    EXCLUDED = "matches [index] exclude in ridgeline.toml"
    NOT_INCLUDED = "matches nothing in [index] include in ridgeline.toml"
    SECRET_NAME = "DO_NOT_EXTRACT: a name that usually holds secrets"
    TIER_SETTING = "DO_NOT_EXTRACT by [tiers] in ridgeline.toml"
    BAD_SETTINGS = "closed until its folder's settings can be read: {}"
    TIER_FRONT_MATTER = "DO_NOT_EXTRACT by its front matter"

    # No usable text
    BINARY_FORMAT = "a binary format"
    BINARY = "binary"
    TOO_LARGE = "too large ({} bytes; the limit is {})"
    MINIFIED = "minified: {} characters on one line"
    LARGE_NOTEBOOK = "a notebook with more than {} bytes of text"
    BAD_DOCUMENT = "{}"
    """A PDF or a notebook that its reader refused, in the reader's words."""
    PARSER_CRASHED = "reading it crashed the parser"

    @property
    def is_do_not_extract(self) -> bool:
        """Whether the strictest tier keeps the path out."""
        return self in (
            SkipCause.SECRET_NAME,
            SkipCause.TIER_SETTING,
            SkipCause.BAD_SETTINGS,
            SkipCause.TIER_FRONT_MATTER,
        )

    @property
    def hides_text(self) -> bool:
        """Whether the file may hold text that nobody meant to leave out."""
        return self in (
            SkipCause.CANNOT_READ,
            SkipCause.TOO_LARGE,
            SkipCause.MINIFIED,
            SkipCause.LARGE_NOTEBOOK,
            SkipCause.BAD_DOCUMENT,
            SkipCause.PARSER_CRASHED,
        )

    @property
    def is_not_text(self) -> bool:
        """Whether the path is no secret, and is only left out because it is not read as text."""
        return self in (
            SkipCause.FOLDER,
            SkipCause.BINARY_FORMAT,
            SkipCause.BINARY,
            SkipCause.TOO_LARGE,
            SkipCause.MINIFIED,
        )
