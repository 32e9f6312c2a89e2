"""Code that an edit may not add: calls that run text as code or hand it to a shell, and banned words."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from ...layers.text.terms import word_parts, words
from .source import SCRIPTS, Occurrence, ParsedSource, added_occurrences, line_of, subtree_of

_PYTHON_CALLS = {
    *("builtins.eval", "builtins.exec", "os.system", "os.popen"),
    *("subprocess.getoutput", "subprocess.getstatusoutput", "asyncio.create_subprocess_shell"),
}
_SCRIPT_EVAL = re.compile(r"(?:(?:window|globalThis|global|self)\.|\(0,\s*)?(eval|Function)\)?")
_CHILD_PROCESS = re.compile(r"""['"](?:node:)?child_process['"]""")
_SHELL_FUNCTIONS = ("exec", "execSync")
_NAME_TYPES = re.compile(r".*identifier(?:_pattern)?|name|constant|variable_name|(?:instance|class|global)_variable")


def added_calls(old: ParsedSource, new: ParsedSource) -> list[Occurrence]:
    """Finds the dangerous calls that an edit adds, in Python, JavaScript and TypeScript."""
    if new.language == "python":
        find_calls = _python_calls
    elif new.language in SCRIPTS:
        find_calls = _script_calls
    else:
        return []
    after = find_calls(new)
    return added_occurrences(find_calls(old), after, old, new) if after else []


def added_words(old: ParsedSource, new: ParsedSource, banned: Sequence[str]) -> list[Occurrence]:
    """Finds the new identifiers that hold a banned word. Comments and strings may say what they like.

    Each has the identifier as its owner. `neuron` bans `NeuronPool` and `fire_neurons`, but not `neuronal`.
    """
    if not banned:
        return []
    phrases = {entry: re.escape(" ".join(parts)) for entry in banned if (parts := _parts(entry))}
    patterns = {entry: re.compile(rf"\b{_with_plural(phrase)}\b") for entry, phrase in phrases.items()}
    found = []
    for name, line in _identifiers(new).items():
        spelled = " ".join(_parts(name))
        entry = next((entry for entry, pattern in patterns.items() if pattern.search(spelled)), None)
        if entry is not None:
            found.append(Occurrence(line, name, entry))
    old_names = _identifiers(old) if found else {}
    return [occurrence for occurrence in found if occurrence.owner not in old_names]


def may_hold(text: str, banned: Sequence[str]) -> bool:
    """Whether a text has the letters of a banned word anywhere. Most files do not, and need no parsing."""
    letters = (text if text.isascii() else " ".join(words(text))).casefold()
    return any(all(part.removesuffix("y") in letters for part in _parts(entry)) for entry in banned)


def _python_calls(source: ParsedSource) -> list[Occurrence]:
    full_names = _python_names(source)
    found = []
    for call in source.nodes("call"):
        first, dot, rest = source.field(call, "function").partition(".")
        full_name = f"{full_names.get(first, first)}{dot}{rest}"
        if full_name in _PYTHON_CALLS:
            found.append(source.occurrence(call, full_name.removeprefix("builtins.")))
    for argument in source.nodes("keyword_argument"):
        if source.field(argument, "name") == "shell" and source.field(argument, "value") in ("True", "1"):
            found.append(source.occurrence(argument, "shell=True"))
    return found


def _python_names(source: ParsedSource) -> dict[str, str]:
    """What each imported name stands for. A file may also have an `eval` of its own."""
    full_names = {"eval": "builtins.eval", "exec": "builtins.exec", "__builtins__": "builtins"}
    for statement in source.nodes("import_statement", "import_from_statement"):
        module = source.field(statement, "module_name")
        for node in statement.children_by_field_name("name"):
            name = source.field(node, "name") or source.text_of(node)
            full_names[source.field(node, "alias") or name] = f"{module}.{name}" if module else name
    for function in source.nodes("function_definition"):
        name = source.name_of(function)
        if name in full_names and "." not in source.owner_of(function):  # defined at the top of the file
            del full_names[name]
    return full_names


def _script_calls(source: ParsedSource) -> list[Occurrence]:
    modules, functions = _child_process_names(source)
    found = []
    for call in source.nodes("call_expression", "new_expression"):
        callee = source.field(call, "function") or source.field(call, "constructor")
        receiver, _, name = callee.rpartition(".")
        if evaluates := _SCRIPT_EVAL.fullmatch(callee):
            found.append(source.occurrence(call, evaluates[1]))
        elif callee in functions or (
            name in _SHELL_FUNCTIONS and (receiver in modules or _CHILD_PROCESS.search(receiver))
        ):
            found.append(source.occurrence(call, "child_process.exec"))
    for pair in source.nodes("pair"):
        is_argument = pair.parent and pair.parent.parent and pair.parent.parent.type == "arguments"
        if is_argument and source.field(pair, "key").strip("'\"") == "shell" and source.field(pair, "value") == "true":
            found.append(source.occurrence(pair, "shell: true"))
    return found


def _child_process_names(source: ParsedSource) -> tuple[set[str], set[str]]:
    """The names of the module, and of its functions that start a shell. A regular expression has an `exec` too."""
    modules, functions = {"child_process"}, {"execSync"}
    if not _CHILD_PROCESS.search(source.text):
        return modules, functions
    functions.add("exec")
    for node in source.nodes("import_statement", "variable_declarator"):
        value = source.field(node, "source") or source.field(node, "value")
        if re.fullmatch(rf"(?:(?:await import|require)\()?{_CHILD_PROCESS.pattern}\)?", value):
            modules.update(source.text_of(each) for each in subtree_of(node) if each.type == "identifier")
            functions.update(filter(None, (_alias(source, each) for each in subtree_of(node))))
        elif re.fullmatch(r"(?:\w+\.)?promisify\((?:.*\.)?exec\)", value):
            functions.add(source.field(node, "name"))
    return modules, functions


def _alias(source: ParsedSource, node: Node) -> str:
    """Returns the name under which an import takes `exec` or `execSync`. Empty for any other node."""
    name, alias = ("key", "value") if node.type == "pair_pattern" else ("name", "alias")
    return source.field(node, alias) if source.field(node, name) in _SHELL_FUNCTIONS else ""


def _identifiers(source: ParsedSource) -> dict[str, int]:
    """Maps each identifier to the first line that has it."""
    nodes = [
        node for node in source.nodes(*filter(_NAME_TYPES.fullmatch, source.by_type)) if not node.named_child_count
    ]
    if source.language == "bash":
        nodes += [name for node in source.nodes("function_definition") if (name := node.child_by_field_name("name"))]
    return {source.text_of(node): line_of(node) for node in sorted(nodes, key=line_of, reverse=True)}


def _parts(name: str) -> list[str]:
    return [part.casefold() for word in words(name) for part in word_parts(word)]


def _with_plural(phrase: str) -> str:
    return f"{phrase[:-1]}(?:ys?|ies)" if phrase.endswith("y") else f"{phrase}(?:e?s)?"
