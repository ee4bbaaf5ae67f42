"""Progress bars."""

import sys
from typing import Any

from tqdm import tqdm


def progress(*arguments: Any, **options: Any) -> tqdm:
    """A tqdm bar. In a notebook it goes to stdout, because Jupyter paints stderr as an error."""
    return tqdm(*arguments, file=sys.stdout if "ipykernel" in sys.modules else None, **options)
