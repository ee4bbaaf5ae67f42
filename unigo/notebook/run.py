"""One run of a notebook."""

import html
import inspect
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os.path import relpath
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from unigo.data.panel import Panel
from unigo.notebook import display, results
from unigo.notebook.inputs import DATA, open_panel
from unigo.notebook.mistakes import is_interactive
from unigo.notebook.places import home, runs_folder
from unigo.notebook.settings import fingerprint, parse, plain, refuse_unknown
from unigo.reading.cells import save_csv
from unigo.storage import environment


class Run:
    """A notebook's settings, and the folder for what it makes with them.

    kinds: each of the notebook's settings but `output`, with its kind, as `horizon=int`.

    The folder is made with the first result. Once a setting or an input file has changed, this run
    saves nothing more, so a folder never mixes the results of different settings.
    """

    def __init__(self, name: str, /, **kinds: type) -> None:
        from IPython import get_ipython

        display.set_up()
        self._shell: Any = get_ipython()
        self.name = name
        self.kinds = kinds | {"output": str}
        self.variables = self._shell.user_ns
        self.folder = runs_folder() / name  # until the first result is saved
        self._record: dict[str, Any] = {}
        self._changed: set[str] = set()
        self._names_at_start = set(self.variables)

        earlier = self.variables.get("run")
        if not isinstance(earlier, Run) and not is_interactive(self._shell):
            refuse_unknown(_passed_to_papermill(self._shell), self.kinds)
        self._named_folder()  # so that a bad setting is refused now, before any work
        self._fingerprints_at_start = self._fingerprints()
        if isinstance(earlier, Run):
            self._take_over_from(earlier)
        self._shell.events.register("post_run_cell", self._notice_changes)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as they are now. The notebook's variables take the parsed values too."""
        for name, kind in self.kinds.items():
            if name not in self.variables:
                raise ValueError(f"{name} is not set; run the cell of settings first")
            self.variables[name] = parse(name, self.variables[name], kind)
        return {name: self.variables[name] for name in self.kinds}

    def open_panel(self) -> Panel:
        """The panel that the settings in `DATA` choose."""
        settings = self.settings
        return open_panel(**{name: settings[name] for name in DATA})

    def title(self, text: str) -> str:
        """A figure's title, marked as small unless a preset for publishing sized the run."""
        is_small = self.variables.get("preset", "quick") == "quick"
        return f"Small version: {text}" if is_small else text

    @contextmanager
    def saving(self) -> Iterator[Path]:
        """Yield an empty folder to write in. Its files then join the results in `self.folder`."""
        self._notice_changes()
        if self._changed:
            raise ValueError(
                f"nothing was saved, because {' and '.join(sorted(self._changed))} changed after "
                "this run began; run all cells (Run → Run All Cells)"
            )
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            yield scratch
            # The second test holds if another run has since taken a named folder.
            if not self._record or self._record != results.record_in(self.folder):
                self._begin_folder()
            self._report(results.set_aside(self.folder, results.replaced_by(scratch, self.folder)))
            results.file_away(scratch, self.folder, self._record)

    def table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Save a table as CSV, and return it, rounded, for the notebook to show."""
        with self.saving() as folder:
            _save_table(table, folder / f"{name}.csv")
        return display.for_reading(table)

    def figure(self, name: str, drawn: Any, table: pd.DataFrame | None = None) -> None:
        """Save the figure of some axes as PNG and PDF, beside the table that it was drawn from."""
        figure = np.ravel(drawn)[0].get_figure(root=True)
        try:
            with self.saving() as folder:
                for kind, undated in ("png", {}), ("pdf", {"CreationDate": None}):
                    path = folder / f"{name}.{kind}"
                    figure.savefig(path, metadata=undated, dpi=200, bbox_inches="tight")
                if table is not None:
                    _save_table(table, folder / f"{name}.csv")
        except ValueError:
            plt.close(figure)  # or a stale figure would be shown under the refusal
            raise

    def answer(self, *paragraphs: str) -> None:
        """Print the notebook's answer in words, and save it as conclusions.txt."""
        text = "\n\n".join(textwrap.fill(each, 90, break_on_hyphens=False) for each in paragraphs)
        with self.saving() as folder:
            (folder / "conclusions.txt").write_text(text + "\n", encoding="utf-8")
        print(text)

    def links(self) -> Any:
        """Links to the results, which JupyterLab opens."""
        from IPython.display import HTML

        if not self._record:
            return HTML("<p>Nothing has been saved yet.</p>")
        # `make run` puts the executed notebook among its results.
        start = self.folder if any(self.folder.glob(f"{self.name}.ipynb")) else Path.cwd()
        links = [
            f'<a href="{quote(Path(relpath(self.folder / name, start)).as_posix())}">'
            f"{html.escape(name)}</a>"
            for name in [*self._record["files"], results.RECORD]
        ]
        where = html.escape(relpath(self.folder, home()))
        return HTML(f"<p>Saved in <code>{where}</code>: {', '.join(links)}</p>")

    def _fingerprints(self) -> dict[str, Any]:
        with suppress(ValueError):  # a bad setting is a changed one, which the next run refuses
            _ = self.settings
        return {
            name: fingerprint(self.variables.get(name), kind) for name, kind in self.kinds.items()
        }

    def _notice_changes(self, _: Any = None) -> None:
        """Called after every cell, so that a change counts even if it is undone later."""
        now = self._fingerprints()
        self._changed |= {name for name in now if now[name] != self._fingerprints_at_start[name]}

    def _take_over_from(self, earlier: "Run") -> None:
        """Clear what the notebook made with other settings, so that no skipped cell leaves it."""
        with suppress(ValueError):  # another run may have done so
            self._shell.events.unregister("post_run_cell", earlier._notice_changes)
        self._names_at_start = earlier._names_at_start
        earlier._notice_changes()
        if earlier._changed:
            for name in self.variables.keys() - self._names_at_start - self.kinds.keys():
                if _is_result(name, self.variables[name]):
                    del self.variables[name]

    def _named_folder(self) -> Path | None:
        output = self.settings["output"]
        if output is None:
            return None
        folder = home() / Path(output).expanduser()
        if folder.is_file():
            raise ValueError(f"output must name a folder, and {output} is a file")
        owner = results.record_in(folder).get("notebook", self.name)
        if owner != self.name:
            raise ValueError(f"{output} holds the results of {owner}; choose another output")
        return folder

    def _begin_folder(self) -> None:
        self.folder = self._named_folder() or results.new_folder(runs_folder() / self.name)
        self._report(results.set_aside(self.folder, results.recorded_in(self.folder)))
        parameters = {name: plain(value) for name, value in self.settings.items()}
        del parameters["output"]
        self._record = {
            "notebook": self.name,
            "parameters": parameters,
            "environment": environment(),
            "files": [],
        }

    def _report(self, earlier: Path | None) -> None:
        if earlier:
            print(f"The earlier results are kept in {relpath(earlier, home())}")


def _is_result(name: str, value: Any) -> bool:
    """Whether a variable may hold what was computed: not code, a CONSTANT or IPython's own."""
    is_code = inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value)
    return not (is_code or name.isupper() or name.startswith("_"))


def _passed_to_papermill(shell: Any) -> dict[str, Any]:
    """The notebook's variables that hold plain values, but for imported CONSTANTS."""
    return {
        name: value
        for name, value in shell.user_ns.items()
        if isinstance(value, str | int | float | list | dict | None)
        and not name.startswith("_")
        and not (name.isupper() and name.lower() not in shell.user_ns)
        and name not in shell.user_ns_hidden
    }


def _save_table(table: pd.DataFrame, path: Path) -> None:
    is_numbered = table.index.names == [None] and table.index.dtype.kind == "i"
    flat = table if is_numbered else table.reset_index()
    save_csv(flat.rename(columns=str), path, float_format="%.6g")
