"""Where things are. JupyterLab starts a notebook in notebooks/, and papermill where it is run."""

import filecmp
from os.path import relpath
from pathlib import Path


def home() -> Path:
    """The working folder, or the one above it if that is notebooks/."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def runs_folder() -> Path:
    return home() / "runs"


def in_checkout(path: str) -> Path | None:
    """One of the repository's own files, such as a published table."""
    places = home() / path, Path(__file__).parents[2] / path
    return next((place for place in places if place.exists()), None)


def find_file(typed: str) -> str:
    """A path that leads to the user's file, be it beside the notebook or at the checkout's top."""
    beside = Path(typed)
    above = home() / typed
    if not above.is_file():
        return typed
    if not beside.is_file():
        return relpath(above)
    if beside.samefile(above) or filecmp.cmp(beside, above):
        return typed
    raise ValueError(
        f"there are two files called {typed}; give the full path of the one that you mean, "
        f"{above} or {beside.absolute()}"
    )
