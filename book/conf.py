"""The book: `make html` gathers the executed notebooks and the manual, and Sphinx binds them."""

import json
import re
from importlib import metadata

project, release = "unigo", metadata.version("unigo")
extensions = ["myst_nb", "sphinx.ext.autodoc"]
include_patterns = ["*.md", "*.rst", "docs/*.md", "notebooks/*.ipynb"]
exclude_patterns = ["README.md"]  # index.md includes it

myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3
nb_execution_mode = "off"
WIDGET = "application/vnd.jupyter.widget-view+json"

# Nothing may come from the network.
mathjax_path = "mathjax/es5/tex-svg-full.js"
mathjax3_config = {"options": {"enableMenu": False}}  # its items load more files
nb_ipywidgets_js = {}

html_theme = "furo"
html_title = f"unigo {release}"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # a browser will not fetch excerpts from a folder

autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
default_role = "code"


def as_rst(app, kind, name, thing, options, lines):
    """Our docstrings are plain text: an indented block is a formula, and `name: ...` an item."""
    paragraphs = []
    for text in "\n".join(lines).strip("\n").split("\n\n"):
        if text.startswith(" "):
            text = f"::\n\n{text}"
        elif not text.startswith(">>>"):
            text = re.sub(r"(`.*?`)|([|*])", lambda m: m[1] or rf"\{m[2]}", text, flags=re.S)
            items = re.split(r"\n(?=\w+(?:, \w+)*: )", text)
            text = "\n\n".join(" ".join(item.split()) for item in items)
            text = re.sub(r"^([a-z_]+(?:, \w+)*): ", r"- **\1**: ", text, flags=re.M)
        paragraphs.append(text)
    lines[:] = [*"\n\n".join(paragraphs).split("\n"), ""]


def without_dead_links(app, page, source):
    """A link to a folder or to the package's code leads nowhere in the book, so it becomes text."""

    def kept(link):
        return link[0] if ((app.srcdir / page).parent / link[2]).is_file() else link[1]

    source[0] = re.sub(r"\[([^\[\]]+)\]\((\.\./[^)#]+)\)", kept, source[0])


def tidy_outputs(app, page, source):
    """Drop a notebook's progress bars, and give its figures their alternative text."""
    if not page.startswith("notebooks/"):
        return
    notebook = json.loads(source[0])
    for cell in notebook["cells"]:
        # Widgets need a running kernel. A download's progress bars are widgets too.
        outputs = [each for each in cell.get("outputs", []) if WIDGET not in each.get("data", {})]
        printed = [output for output in outputs if output["output_type"] == "stream"]
        text = "".join(line for output in printed for line in output["text"])
        text = re.sub(r"\r.*\n?", "", text)  # a bar returns to the start of its line
        if "outputs" in cell:
            kept = [printed[0] | {"text": text}] if text.strip() else []
            cell["outputs"] = kept + [output for output in outputs if output not in printed]
        for output in outputs:
            if "image/png" in output.get("data", {}):
                given = output["metadata"].get("image/png", {}).get("alt")
                alt = given or "".join(output["data"]["text/plain"])
                cell["metadata"]["mystnb"] = {"image": {"alt": alt}}
    source[0] = json.dumps(notebook)


def setup(app):
    app.connect("source-read", tidy_outputs)
    app.connect("source-read", without_dead_links)
    app.connect("autodoc-process-docstring", as_rst)
