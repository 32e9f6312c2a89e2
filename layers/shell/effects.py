"""Judges from its words what a shell line does besides its job: which files it touches, and what harm it may do.

Harm is asked about in three ways, since each has its own safe side. Advice must be safe to repeat unasked, so any
doubtful word bars it (`is_safe`). A plan's command is risky unless it is known to look, build or test
(`risk_of_command`). And a remedy is not learnt from a run that came after something was destroyed (`destroys`).
"""

import os
import re
from collections.abc import Collection
from enum import IntEnum

from .jobs import Step

_CHANGES_FILES = re.compile(
    r"\b(?:sed|perl) +(?:-\w+ +)*-\w*i|\b(?:apply_)?patch\b|\b(?:mv|tee|touch|ln|cp) |--(?:fix|write|auto-?correct)"
    r"|\bgit (?:-C \S+ )?(?:checkout|switch|stash|apply|restore|reset|revert|pull|merge|rebase|cherry-pick|clean)\b"
    r"|\b(?:cat|echo|printf)\b[^|;&]{0,300}(?<![\d&])>|\.write(?:_text|File\w*)?\(|\bgo (?:get|mod tidy)\b"
)
_KEEPS_A_LOG = re.compile(r"\| *tee (?:-a )?\S+")
_WRITES_A_FILE = re.compile(r"\b(?:cat|tee)\b[^|;&\n]{0,100}?(?<![>\d])> *(?!/dev/)([\w./-]+)")
_REMOVES = re.compile(r"\brm ([^;&|\n]+)")
_REMOVES_PLAIN_FILES = re.compile(r"\brm (?:-f )?([\w./ -]+)(?=$|[;&\n])")
_DESTROYS = re.compile(r"(?:^|[;&|\n]) *(?:sudo|rm|p?kill(?:all)?|xargs (?:kill|rm)|chmod -?R? ?0?777)\b")

_LIFTS_OR_DESTROYS = re.compile(
    r"\b(?:sudo|doas|su|pkexec|force|skip\w*|ignore\w*|insecure|unsafe|dangerous\w*|disable\w*|bypass|allow|deselect"
    r"|exclude\w*|retries|retry|reruns|trusted|privileged|overwrite|reset|drop(?:db)?|fresh|refresh|prune|purge"
    r"|flush\w*|wipe|truncate|destroy|delete|remove|uninstall|p?kill(?:all)?|rmi?|rimraf|down|0?777|curl|wget"
    r"|publish|push|(?<!migrate )deploy|auto approve|(?:terraform|tofu|kubectl) apply|stop|chown"
    r"|legacy peer|break system|pass with no|cap lints|update ?snapshots?|snapshot update|data loss"
    r"|transpile only|max warnings|exit zero|schema load|gonosum\w*|awarnings|husky 0|ci false"
    r"|no ?(?:verify|check|strict|sandbox|ssl|audit|gpg|lint|test|frozen|hooks|deps|sum|warn|config|type)\w*"
    r"|(?:vet|verify|strict|ssl|checks?|gosumdb|unauthorized|validation|lint|under) (?:off|false|0|no|none))\b"
)
_LIFTS_BY_A_LETTER = re.compile(
    r"gradlew?\b.* -x |\b(?:jest|vitest|test)\b.* (?:-u|--?update)\b|\b(?:install|i|add)\b.* -f(?: |$)"
    r"""|\bmake\b.* -[ik]\b| -[mk] ['"]?not | -A ?\w| -short\b| --tag[ =]'?~"""
)
_CHANGES_THE_MACHINE = re.compile(
    r"\b(?:apt(?:-get)?|aptitude|dnf|yum|apk|zypper|brew|port|snap|choco|winget|scoop|gem|cargo|go|pipx|tool)"
    r" (?:-\S+ )*(?:(?:re)?install|upgrade)\b|\b(?:apk add|pacman -S|dpkg -i|config set|env -w|sysctl)"
    r"|(?: |--)global(?: |$)|\b(?:install|i|add)\b.* (?:-g|--user|--system)(?: |$)"
)
"""What reaches beyond the project is for the user to decide, and once done it need not be done again."""
_TAKES_AS_RIGHT = re.compile(r"(?i)update|golden|snapshot|bless|accept|approve|baseline|-Wno-|--rule\b")

_LOOKS_OR_TESTS = re.compile(
    r"cat|cd|echo|find|grep|ls|mkdir|rg|touch|add|checkout|ci|commit|describe|diff|fetch|get|install|list|log|plan|pull"
    r"|push|show|status|switch|\w*(?:tests?|spec|lint|check|build|compile|fmt|format)|jest|mypy|phpunit|ruff|tox|tsc|vet"
    r"|clippy|verify"
)
_HARMFUL_WORD = re.compile(
    r"drop|delet|erase|destroy|purge|prune|flush|wipe|truncate|force|hard|deploy|publish|upload|migrate|release|grade"
    r"|\b(?:rm|rb|rmi|del|apply|reset|exec|uninstall)\b|(?<!git )(?<!-)\bpush\b|\bhelm\b"
    r"|\s[+:]\w|\s-[a-z]{0,2}f[a-z]{0,2}\b|\bbranch\s+-d\b|\bcheckout\s.*(?:--\s|\B\.$)",
    re.IGNORECASE,
)
_OVERWRITES = re.compile(r"(?<![\d&=-])>(?![>&]| ?/dev/null)")


class Risk(IntEnum):
    """How much harm a command or a plan's action may do."""

    HARMLESS = 0
    UNKNOWN = 1
    """It counts as risky, unless the plan says that it is not."""
    RISKY = 2


def is_safe(command: str) -> bool:
    """Whether a command lifts no check, destroys nothing and leaves the machine as it is, as far as its words tell."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=-D)|[\W_]+", " ", re.sub(r"--rm\b", "", command)).lower()
    by_spelling = _LIFTS_BY_A_LETTER.search(command) or _CHANGES_THE_MACHINE.search(command)
    return not (by_spelling or _LIFTS_OR_DESTROYS.search(" ".join(words.split())))


def lifts_a_check(step: Step) -> bool:
    """Whether a step passes only by checking less. The names of its tests do not count, whatever their words."""
    extras = " ".join([*step.variables, *step.options])
    return not is_safe(extras) or bool(_TAKES_AS_RIGHT.search(extras) or _LIFTS_BY_A_LETTER.search(step.text))


def risk_of_command(command: str) -> Risk:
    """Harmless only if the program, or what it is asked to do, is known to look, build or test."""
    operands = [word.rpartition("/")[2] for word in command.strip("`").split() if word[0] != "-" and "=" not in word]
    if _OVERWRITES.search(command.replace(">>", "")):
        return max(Risk.UNKNOWN, risk_of_command(command.partition(">")[0] or "_"))
    if operands and re.fullmatch(r"grep|rg|\w+test|jest|rspec", operands[0]):  # its words only pick lines or tests
        return Risk.HARMLESS
    if _HARMFUL_WORD.search(re.sub(r"\S*test\S*|'[^']*\*[^']*'", "", command)):
        return Risk.RISKY
    is_one_word = len(command.split()) == 1 and command.isalnum()
    return Risk.HARMLESS if is_one_word or any(map(_LOOKS_OR_TESTS.fullmatch, operands[:3])) else Risk.UNKNOWN


def destroys(line: str, own_files: Collection[str]) -> bool:
    """Whether a line removes, kills or takes rights. Tidying up files with these base names does not count."""

    def unless_own(removal: re.Match[str]) -> str:
        return "" if all(os.path.basename(each) in own_files for each in removal[1].split()) else removal[0]

    return bool(_DESTROYS.search(_REMOVES_PLAIN_FILES.sub(unless_own, line)))


def changes_files(line: str) -> bool:
    """Whether a line may edit the project's files, other than by keeping a log."""
    return bool(_CHANGES_FILES.search(_KEEPS_A_LOG.sub("", line)))


def written_files(line: str) -> list[str]:
    """The files that a line writes whole, as with `cat > FILE`."""
    return _WRITES_A_FILE.findall(line)


def removed_files(line: str) -> list[str]:
    """The words that a line gives to `rm`."""
    return [word for removal in _REMOVES.findall(line) for word in removal.split()]
