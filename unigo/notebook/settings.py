"""A notebook's settings: the one place where what was typed becomes a value."""

import ast
import difflib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from unigo.notebook.places import find_file, in_checkout

TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
EXAMPLES = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    list: "a list, as [1, 5] or [a, b]",
    dict: 'a mapping, as {"name": "value"}',
}


def parse(name: str, value: Any, kind: type) -> Any:
    """A setting as its kind. `papermill -p` passes `false`, lists and mappings as text.

    kind: one of EXAMPLES, `str`, `Path` for a file or a mapping to files, or `object` for any.
    """
    if not isinstance(value, str | int | float | Path):
        is_files = kind is Path and isinstance(value, Mapping)
        return {key: parse(name, file, Path) for key, file in value.items()} if is_files else value
    if isinstance(value, float) and kind in (str, Path, list):
        raise ValueError(
            f"{name} is the number {value}, which loses its spelling (1.10 becomes 1.1); write it "
            f"in quotation marks, or give it to papermill with -r {name} in place of -p {name}"
        )
    text = str(value)
    if kind is str:
        return text
    if kind in (Path, object):
        nested = _literal(text)
        if isinstance(nested, list | dict) and text.startswith(("[", "{")):
            return parse(name, nested, kind)
        return find_file(text) if kind is Path else value
    if text.lower() in ("none", "null"):
        return None
    readers: dict[type, Callable[[str], Any]] = {
        bool: lambda t: TRUTHS.get(t.lower()),
        list: _items,
    }
    parsed = readers.get(kind, _literal)(text)
    if type(parsed) is kind or (kind, type(parsed)) == (float, int):
        return parsed
    raise ValueError(f"{name} must be {EXAMPLES[kind]}, got {value!r}")


def _literal(text: str) -> Any:
    """Python's reading of the text, or else YAML's, which needs no quotation marks."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        try:
            return yaml.safe_load(text)
        except (yaml.YAMLError, ValueError):
            return text


def _items(text: str) -> list | None:
    """A Python list, or else `[a, b]` or `a, b` with each item as spelled: 007 and no are ids."""
    with suppress(ValueError, SyntaxError, TypeError):
        items = ast.literal_eval(text)
        if isinstance(items, list | tuple):
            return list(items)
    if text.startswith("[") != text.endswith("]"):
        return None
    return [item.strip() for item in text.strip("[]").split(",") if item.strip()]


def refuse_unknown(given: Mapping[str, Any], settings: Collection[str]) -> None:
    """Papermill only warns of a name that the notebook lacks, and a misspelt one is then ignored.

    A preset in params/ sizes all the notebooks at once, so its own names are let through.
    """
    allowed = {*settings}
    if "preset" in given:
        preset = in_checkout(f"params/{given['preset']}.yml")
        allowed |= {*(yaml.safe_load(preset.read_text("utf-8")) if preset else given)}
    for name in sorted(given.keys() - allowed):
        near = difflib.get_close_matches(name, settings, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"it has {', '.join(settings)}"
        raise ValueError(f"this notebook has no parameter {name!r}; {hint}")


def plain(value: Any) -> Any:
    """A setting as JSON can hold it. Of a table, a graph or a model, that is only its type."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, str | int | float | None):
        return value
    return f"<{type(value).__name__}>" if hasattr(value, "__len__") else str(value)


def fingerprint(value: Any, kind: type) -> Any:
    """What changes whenever a setting does, or a file that it names."""
    if isinstance(value, Mapping):
        return repr({key: fingerprint(each, kind) for key, each in value.items()})
    if kind is Path and isinstance(value, str):
        with suppress(OSError):
            status = Path(value).expanduser().stat()
            return value, status.st_size, status.st_mtime_ns
    return repr(value) if isinstance(value, str | int | float | list | tuple | None) else id(value)
