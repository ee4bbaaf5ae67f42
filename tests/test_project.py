import ast
import doctest
import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT, as_notebook
from unigo.dynamics import simulation

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
CONDA_NAMES = {
    "matplotlib-base": "matplotlib",
    "pytorch": "torch",
    "pytorch_geometric": "torch-geometric",
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each part of the package may import only those before it.
LAYERS = """
    checks progress storage parallel metrics data plots reading dynamics datasets models training
    text societies posts_network influence_network filtering forecasting fitting evaluation
    experiments notebook
""".split()


def test_conda_and_pip_ask_for_the_same_packages():
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    conda = [Requirement(line) for line in listed if isinstance(line, str) and ">=" in line]
    pip = map(Requirement, PROJECT["dependencies"] + EXTRAS["notebooks"] + EXTRAS["dev"])
    assert {(CONDA_NAMES.get(r.name, r.name), r.specifier) for r in conda} == {
        (r.name, r.specifier) for r in pip
    }
    assert {line for line in listed if isinstance(line, str) and ">=" not in line} == {
        "python=3.11",
        "pip",
        "make",
    }


def test_the_lock_pins_every_dependency_within_its_range():
    lines = (ROOT / "requirements.lock").read_text().splitlines()[1:]
    pins = {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}
    for line in PROJECT["dependencies"] + [line for extra in EXTRAS.values() for line in extra]:
        assert pins[canonicalize_name(Requirement(line).name)] in Requirement(line).specifier
    assert pins["torch"] == "2.13.0"


def parts_imported(source):
    """The parts of the package that some code imports, at its top or inside its functions."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would escape this check"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {f"{name}.__init__".split(".")[1] for name in names if name.split(".")[0] == "unigo"}


def test_imports_point_one_way():
    assert parts_imported("def late():\n    from unigo import plots") == {"plots"}
    for path in (ROOT / "unigo").rglob("*.py"):
        layer = path.relative_to(ROOT / "unigo").parts[0].removesuffix(".py")
        if layer != "__init__":
            assert parts_imported(path.read_text()) <= {*LAYERS[: LAYERS.index(layer) + 1]}, path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content, session = page.read_text(), None
    for example in re.findall(r"^```python\n(.*?)^```", content, re.S | re.M):
        session = as_notebook(example, session)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", content)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_docstring_example():
    assert tuple(doctest.testmod(simulation)) == (0, 2)
