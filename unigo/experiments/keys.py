"""A hash of a job's code, so that its stored result is reused only while that code is unchanged.

It covers the job's own source, the functions and constants of its notebook that it reads, and the
folders of this package that it depends on. It does not cover other libraries.
"""

import ast
import hashlib
import inspect
import json
import symtable
import textwrap
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Job = Callable[..., dict[str, Any]]
J = TypeVar("J", bound=Job)
PACKAGE = Path(__file__).parents[1]


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _hash_folders() -> dict[str, str]:
    """A hash for each folder and module at the top of the package."""
    contents: dict[str, list[bytes]] = {}
    for file in sorted(PACKAGE.rglob("*")):
        if file.suffix in (".py", ".csv", ".safetensors"):
            folder = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
            contents.setdefault(folder, []).append(file.read_bytes())
    return {folder: digest(files) for folder, files in contents.items()}


# Read at import, like the code that runs, which a later edit does not change either.
FOLDER_HASHES = _hash_folders()
DISPLAY_ONLY = {"notebook", "plots"}


def depends_on(*folders: str) -> Callable[[J], J]:
    """Name all the package's folders and modules that affect a job, so that no other reruns it.

    Without this, a job depends on the whole package but DISPLAY_ONLY, the shipped weights included.
    """
    unknown = sorted(set(folders) - FOLDER_HASHES.keys())
    if unknown:
        raise ValueError(f"unigo has no {unknown[0]!r}; choose from {', '.join(FOLDER_HASHES)}")

    def mark(job: J) -> J:
        vars(job)["folders"] = folders
        return job

    return mark


def package_hash(job: Job) -> str:
    folders = getattr(job, "folders", FOLDER_HASHES.keys() - DISPLAY_ONLY)
    return digest(FOLDER_HASHES[folder].encode() for folder in sorted(folders))


def code_hash(job: Job) -> str:
    return digest([_source_hash(job).encode(), package_hash(job).encode()])


def _source_hash(job: Job) -> str:
    """A hash of the job and of all that it reads from its notebook. Comments do not count."""
    if job.__module__.startswith("unigo."):
        return f"{job.__module__}.{job.__name__}"  # its folder's hash has the rest
    seen = set()

    def describe(value: Any) -> Any:
        """What stands for a value that JSON cannot hold."""
        if inspect.ismodule(value):
            return value.__name__
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        is_own = getattr(value, "__module__", None) == job.__module__
        if is_own and inspect.isfunction(value):
            if value in seen:
                return value.__name__
            seen.add(value)
            source = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(value))))
            return [source, value.__defaults__, value.__kwdefaults__, _values_read(value, source)]
        if not is_own and hasattr(value, "__name__"):  # an imported function or class
            return [getattr(value, "__module__", None), value.__name__]
        raise ValueError(
            f"the job {job.__name__} reads a {type(value).__name__} from the notebook, and can "
            "read only imports, functions and plain values; make it inside the job, or give it "
            "to Jobs as data="
        )

    # `seen` ends the cycle of a function that calls itself.
    return digest([json.dumps(job, default=describe, check_circular=False).encode()])


def _values_read(function: Any, source: str) -> dict[str, Any]:
    """The variables that a function reads from outside itself."""
    outside = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    names = _global_names(symtable.symtable(source, "<job>", "exec"))
    return {name: outside[name] for name in sorted(set(names) & outside.keys())}


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    for inner in scope.get_children():
        yield from (symbol.get_name() for symbol in inner.get_symbols() if symbol.is_global())
        yield from _global_names(inner)
