"""How a mistake shows in a notebook: as one line that says what to do, scrolled into view."""

import re
import traceback
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
SETTINGS_CELL = "# Settings"  # the first line of a notebook's cell of settings
# JupyterLab's Run All jumps to the last cell. This goes back to the first error, which causes any
# others. JupyterLab gives a script its output's `element`, and adds that to the page afterwards.
SHOW_FIRST_ERROR = """
element.classList.add("unigo-error");
setTimeout(() => {
    const notebook = element.closest(".jp-Notebook");
    const cells = [...(notebook?.querySelectorAll(".jp-Cell") ?? [])];
    if (cells.at(-1)?.matches(".jp-mod-active")) {
        notebook.querySelector(".unigo-error").scrollIntoView({block: "center"});
    }
}, 300);
"""


def is_interactive(shell: Any) -> bool:
    """Whether a person is running the cells, and not papermill."""
    request = getattr(shell, "parent_header", {}).get("content", {})
    return bool(request.get("allow_stdin"))


@cache  # so that a shell is set up once
def explain_mistakes(shell: Any) -> None:
    """From now on, shorten the errors that we can explain. `%debug` still has the traceback."""
    source = ""

    def before_cell(cell: Any) -> None:
        nonlocal source
        source = cell.raw_cell

    def show(shell: Any, kind: type, error: Any, trace: Any, tb_offset: Any = None) -> None:
        message = _explanation(error, source)
        if message is None:
            shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
            return
        error._render_traceback_ = lambda: [f"{kind.__name__}: {message}"]
        # IPython has another way to show a SyntaxError, which would ignore that line.
        shell.showtraceback((Exception if issubclass(kind, SyntaxError) else kind, error, trace))

    def after_cell(result: Any) -> None:
        if result and not result.success and is_interactive(shell):
            shell.display_pub.publish(
                {"application/javascript": SHOW_FIRST_ERROR, "text/plain": ""}
            )

    shell.events.register("pre_run_cell", before_cell)
    shell.events.register("post_run_cell", after_cell)
    kinds = ValueError, TypeError, OSError, ImportError, NameError, AttributeError, SyntaxError
    shell.set_custom_exc(kinds, show)


def _explanation(error: Exception, source: str) -> str | None:
    """One line for a mistyped setting, a refusal by the package, or a cell that ran too early."""
    frames = traceback.extract_tb(error.__traceback__)
    is_from_package = any(Path(frame.filename).is_relative_to(PACKAGE) for frame in frames)
    if is_from_package:
        return None if isinstance(error, AttributeError | SyntaxError) else str(error)
    if source.startswith(SETTINGS_CELL):
        line = error.text if isinstance(error, SyntaxError) else frames[-1].line
        return spelling_advice(line or "")
    if isinstance(error, NameError):
        return f"{error}; have the cells above been run?"
    return None


def spelling_advice(line: str) -> str | None:
    """How to write a line of the settings that Python could not run, if we can tell."""
    setting = re.match(r"(\w+) *= *(.*?) *( #.*)?$", line.strip())
    if setting is None:
        return None
    name, value, _ = setting.groups()
    if value.lower() in ("true", "false", "none"):
        return f"write {name} = {value.capitalize()}, with that one capital letter"
    if value.startswith(("[", "{")):
        example = '["a", "b"]' if value.startswith("[") else '{"a": "b"}'
        return f"put each word of {name} in quotation marks, as in {example}, and close the bracket"
    text = value.strip("\"'“”‘’")
    if not text or re.search(r'"|\w\(', text):  # a call, which has an error of its own
        return None
    raw = "r" if "\\" in text else ""  # a Windows path
    return f'text needs plain quotation marks; write {name} = {raw}"{text}"'
