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


def recorded_in(folder: Path) -> list[str]:
    """The files of the run that a folder holds, with its record."""
    names = [*record_in(folder).get("files", []), RECORD]
    # A record may have been edited, so only what lies inside the folder counts.
    inside = [name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())]
    return [name for name in dict.fromkeys(inside) if (folder / name).is_file()]


def replaced_by(scratch: Path, folder: Path) -> list[str]:
    """The files in `folder` that those in `scratch` would change."""
    there = [name for name in files_in(scratch) if (folder / name).exists()]
    return [name for name in there if not filecmp.cmp(scratch / name, folder / name, shallow=False)]


def set_aside(folder: Path, names: list[str]) -> Path | None:
    """Move some of a folder's files to a new folder under its earlier/."""
    if not names:
        return None
    earlier = new_folder(folder / "earlier")
    for name in names:
        (earlier / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(earlier / name)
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
