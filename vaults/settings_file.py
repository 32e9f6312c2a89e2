"""Reads a TOML file as people type it and editors save it, or says in one line what to change."""

import difflib
import json
import os
import re
import stat
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import BadInputError
from .limits import MAX_SETTINGS_BYTES

Model = TypeVar("Model", bound=BaseModel)


def plain_name(text: str) -> str:
    """A name as the settings spell it: `Do-Not Extract` becomes `do_not_extract`."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def read_model(file: Path, model: type[Model], data: bytes | None = None) -> Model:
    """The file's tables as `model`, whose fields are models too. A missing file gives the defaults.

    `data` stands for the file's bytes, as an old version's do.
    """
    if data is None and not os.path.lexists(file):
        return model.model_construct()
    try:
        return model.model_validate(_known_keys(_parse(_decode(_read(file) if data is None else data)), model, model))
    except ValidationError as error:
        raise BadInputError(f"{file}: {_describe(error)}") from None
    except ValueError as error:
        raise BadInputError(f"{file}: {error}") from None


def _read(file: Path) -> bytes:
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("is not a regular file. Replace it with one, or remove it.")
        if status.st_size > MAX_SETTINGS_BYTES:
            raise ValueError(f"is over {MAX_SETTINGS_BYTES:,} bytes. Shorten it with broader globs.")
        return file.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}). Make it readable, or remove it.") from None


def _decode(data: bytes) -> str:
    """Reads UTF-8, UTF-16 or UTF-32. No code page is guessed, since a misread glob could expose files.

    Other bytes do no harm in a comment, and `_known_keys` refuses them in a value.
    """
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("is nested too deeply. Use plain lists of strings.") from None
    except tomllib.TOMLDecodeError as error:
        cause = str(error).replace("end of document", f"line {text.rstrip().count(chr(10)) + 1}")
        found = re.search(r"at line (\d+)", cause)
        line = text.split("\n")[int(found[1]) - 1] if found else ""
        raise ValueError(f"{cause}. {_syntax_remedy(cause, line)}") from None


def _syntax_remedy(cause: str, line: str) -> str:
    if re.search("[“”‘’]", line):
        return 'Replace the curly quotes with straight ones (").'
    if "\\" in line:
        return "Write / between folders, not \\."
    if re.search(r"[^\S \t]|[\u200b\ufeff]", line):
        return "Type the line again: it holds an invisible character or an unusual space."
    if line.startswith("```"):
        return "Remove the Markdown fence lines."
    if "twice" in cause or "overwrite" in cause:
        return "Give each table and each key once."
    return 'Write TOML: a [table] line, then lines such as key = ["a", "b"].'


def _known_keys(table: dict[str, Any], model: type[BaseModel], top: type[BaseModel], where: str = "") -> dict[str, Any]:
    """`table` with its keys spelt as the model spells them."""
    known: dict[str, Any] = {}
    for written, value in table.items():
        key = plain_name(written)
        if key not in model.model_fields:
            raise ValueError(f"{where}{written[:60]!r} is not a setting. {_advice_for_unknown_key(key, model, top)}")
        if key in known:
            raise ValueError(f"{where}{key} is given twice. Merge the two.")
        if inner := _tables(model).get(key):
            if not isinstance(value, dict):
                raise ValueError(f"{key} must be a table. Write [{key}] on a line of its own, above its keys.")
            value = _known_keys(value, inner, top, f"[{key}] ")
        elif "\ufffd" in str(value):
            raise ValueError(f"{where}{key} holds bytes that are not UTF-8. Save the file as UTF-8.")
        known[key] = value
    return known


def _tables(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    defaults = {name: field.default for name, field in model.model_fields.items()}
    return {name: type(default) for name, default in defaults.items() if isinstance(default, BaseModel)}


def _advice_for_unknown_key(key: str, model: type[BaseModel], top: type[BaseModel]) -> str:
    for name, inner in _tables(top).items():
        if key in inner.model_fields:
            return f"Move it under [{name}]."
    return _suggest(key, model.model_fields)


def _suggest(word: str, choices: Iterable[str]) -> str:
    names = list(choices)
    close = [name for name in names if word and name.startswith(word)] or difflib.get_close_matches(word, names, 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(names)}."


def _describe(error: ValidationError) -> str:
    first = error.errors()[0]
    table, key, *item = first["loc"]
    where = f"[{table}] {key}" + "".join(f", item {int(number) + 1}" for number in item)
    if first["type"] == "literal_error":
        word = str(first["input"])[:60]
        choices = re.findall(r"'(\w+)'", first["msg"])
        return f"{where}: {word!r} is not known. {_suggest(word, choices)}"
    cause = first["msg"].removeprefix("Value error, ")
    return f"{where}: {cause[0].lower()}{cause[1:]}. Correct it or remove it."
