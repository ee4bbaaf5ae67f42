"""Progress bars, and a word while the package compiles."""

import sys
from typing import Any, TextIO

from numba.core import event
from tqdm import tqdm


def progress(*arguments: Any, **options: Any) -> tqdm:
    """A tqdm bar."""
    return tqdm(*arguments, file=_stream(), **options)


def say(message: str) -> None:
    """Tell the user something, where a progress bar would go."""
    print(message, file=_stream(), flush=True)


def _stream() -> TextIO:
    """In a notebook it is stdout, because Jupyter paints stderr as an error."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


class CompilingNotice(event.Listener):
    """Says once why nothing seems to happen. Numba sends no event for code that it has cached."""

    is_given = False

    def on_start(self, started: event.Event) -> None:
        if not self.is_given and started.data["dispatcher"].__module__.startswith("unigo."):
            self.is_given = True
            say("unigo is compiling its inner loops. That takes a few seconds, at first use only.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", CompilingNotice())
