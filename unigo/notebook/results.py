"""A folder of results. It holds one run, which its run.json describes, and nothing is lost."""

import filecmp
import json
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from unigo.storage import atomic

RECORD = "run.json"


def new_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))


def record_in(folder: Path) -> dict[str, Any]:
    path = folder / RECORD
    return json.loads(path.read_text("utf-8")) if path.is_file() else {}


def files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def would_overwrite(scratch: Path, folder: Path) -> bool:
    """Whether moving the files in `scratch` to `folder` would change one that is there."""
    there = [name for name in files_in(scratch) if (folder / name).exists()]
    return not all(filecmp.cmp(scratch / name, folder / name, shallow=False) for name in there)


def set_aside(folder: Path, incoming: list[str]) -> Path | None:
    """Move a folder's run, and anything else in the way, to a new folder under its earlier/."""
    recorded = {*record_in(folder).get("files", []), *incoming}
    # A record may have been edited, so only what lies inside the folder is moved.
    inside = [
        name for name in recorded if (folder / name).resolve().is_relative_to(folder.resolve())
    ]
    if not (names := [name for name in [*inside, RECORD] if (folder / name).is_file()]):
        return None
    _move(names, folder, earlier := new_folder(folder / "earlier"))
    return earlier


def file_away(scratch: Path, folder: Path, record: dict[str, Any]) -> None:
    """Move the files in `scratch` to `folder`, and list them in its record."""
    names = files_in(scratch)
    record["files"] = list(dict.fromkeys(record["files"] + names))
    with atomic(folder / RECORD) as unfinished:
        unfinished.write_text(json.dumps(record, indent=2) + "\n")
    for name in names:
        with atomic(folder / name) as unfinished:
            shutil.move(scratch / name, unfinished)


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)
