"""One run of a notebook."""

import html
import tempfile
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
from unigo.notebook.lineage import lineage_of
from unigo.notebook.places import home, runs_folder
from unigo.notebook.settings import fingerprint, parse, plain, refuse_unknown
from unigo.reading.cells import save_csv
from unigo.storage import environment


class Run:
    """A notebook's settings, and the folder for what it makes with them.

    kinds: each of the notebook's settings but `output`, with its kind, as `horizon=int`.

    The folder is made with the first result. Another is begun when the settings change or a result
    would be overwritten, and a result that was made from earlier settings is refused.
    """

    def __init__(self, name: str, /, **kinds: type) -> None:
        from IPython import get_ipython

        shell: Any = get_ipython()
        display.set_up(shell)
        self.name, self.kinds, self.variables = name, kinds | {"output": str}, shell.user_ns
        self.folder = runs_folder() / name  # until the first result is saved
        self._record: dict[str, Any] = {}
        self._saved_with: dict[str, Any] = {}
        self._lineage = lineage_of(shell)
        # Without a person at the keyboard, what is here by now was passed to papermill.
        request = getattr(shell, "parent_header", {}).get("content", {})
        if not self._lineage.sources and not request.get("allow_stdin"):
            refuse_unknown(_assigned(shell), self.kinds)
        self._lineage.settings = self._fingerprints
        self._named_folder()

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
        self._lineage.reads |= DATA.keys()
        settings = self.settings
        return open_panel(**{name: settings[name] for name in DATA})

    def title(self, text: str) -> str:
        """A figure's title, marked as small unless a preset for publishing sized the run."""
        is_small = self.variables.get("preset", "quick") == "quick"
        return f"Small version: {text}" if is_small else text

    @contextmanager
    def saving(self) -> Iterator[Path]:
        """Yield an empty folder to write in. Its files then join the results in `self.folder`."""
        self._lineage.require_fresh()
        with tempfile.TemporaryDirectory() as name:
            yield (scratch := Path(name))
            if (
                self._saved_with != self._fingerprints()
                or self._record != results.record_in(self.folder)
                or results.would_overwrite(scratch, self.folder)
            ):
                self._begin_folder(results.files_in(scratch))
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
        with suppress(ValueError):  # this runs between cells; saving reports a bad setting
            _ = self.settings
        return {name: fingerprint(self.variables.get(name), k) for name, k in self.kinds.items()}

    def _named_folder(self) -> Path | None:
        if (output := self.settings["output"]) is None:
            return None
        folder = home() / Path(output).expanduser()
        if folder.is_file():
            raise ValueError(f"output must name a folder, and {output} is a file")
        if (other := results.record_in(folder).get("notebook", self.name)) != self.name:
            raise ValueError(f"{output} holds the results of {other}; choose another output")
        return folder

    def _begin_folder(self, incoming: list[str]) -> None:
        if folder := self._named_folder():
            earlier = results.set_aside(folder, incoming)
        else:
            folder = results.new_folder(runs_folder() / self.name)
            earlier = self.folder if self._record else None
        if earlier:
            print(f"The earlier results are kept in {relpath(earlier, home())}")
        parameters = {name: plain(value) for name, value in self.settings.items()}
        del parameters["output"]
        self.folder, self._saved_with = folder, self._fingerprints()
        self._record = {
            "notebook": self.name,
            "parameters": parameters,
            "environment": environment(),
            "files": [],
        }


def _assigned(shell: Any) -> dict[str, Any]:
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
