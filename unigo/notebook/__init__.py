"""What the notebooks share: their settings, their inputs, and a true record of their results."""

from unigo.notebook.conclusions import conclusions
from unigo.notebook.display import published, published_figure, set_up, thousandths
from unigo.notebook.inputs import DATA, open_corpus, open_panel
from unigo.notebook.places import runs_folder
from unigo.notebook.run import Run

__all__ = [
    "DATA",
    "Run",
    "conclusions",
    "open_corpus",
    "open_panel",
    "published",
    "published_figure",
    "runs_folder",
    "set_up",
    "thousandths",
]
