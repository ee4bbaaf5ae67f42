"""Files that are either whole or absent, and that never hold code."""

import json
import platform
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from os import PathLike, cpu_count, fsync
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

FORMAT_VERSION = 1
HEADER_KEY = "unigo"


@contextmanager
def atomic(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is fully written."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the real one does, because writers choose their format by it.
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    """Safetensors notices a file that was cut short, but not one whose numbers have changed."""
    return zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    """Write a safetensors file. The JSON goes in its header, so the two cannot fall out of step."""
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = json.dumps({"format_version": FORMAT_VERSION, "crc32": _checksum(packed), **about})
    with atomic(path) as scratch:
        scratch.write_bytes(save(packed, metadata={HEADER_KEY: header}))


def load_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Read what `save_arrays` wrote."""
    try:
        with safe_open(path, framework="numpy") as file:
            about = json.loads((file.metadata() or {})[HEADER_KEY])
            format_version = about.pop("format_version")
            checksum = about.pop("crc32", None)
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged, or unigo did not write it ({error})") from error
    if format_version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {format_version} and this release reads up to "
            f"{FORMAT_VERSION}; upgrade unigo"
        )
    if checksum != _checksum(arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match its contents")
    return arrays, about


def require_same_settings(path: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse to carry on from work that was done with other settings."""
    wanted = json.loads(json.dumps(wanted))
    changes = [
        f"{name} is {stored.get(name)!r} there and {wanted.get(name)!r} here"
        for name in sorted({*stored, *wanted})
        if stored.get(name) != wanted.get(name)
    ]
    if changes:
        raise ValueError(
            f"{path} was made with other settings ({'; '.join(changes)}); "
            "choose another path, or delete it to start again"
        )


def environment() -> dict[str, str]:
    """The versions and the hardware, to store beside a result."""
    packages = "unigo", "numpy", "pandas", "numba", "torch", "torch-geometric"
    return {name: version(name) for name in packages} | {
        "python": platform.python_version(),
        "hardware": f"{platform.system()} {platform.machine()}, {cpu_count()} cores",
    }
