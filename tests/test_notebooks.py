import json
import re
import subprocess
import symtable
import sys

import nbformat
import pandas as pd
import pytest
import yaml

from tests.support import ROOT
from unigo import notebook

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
FORECAST = NOTEBOOKS[0]
QUICK = ROOT / "params" / "quick.yml"
SMALLER = {"live_updates": 100, "off_grid_runs": 3, "trained": ["graphsage"]}  # 04b trains them all


def start(path, folder, *arguments, executed="out.ipynb"):
    command = [sys.executable, "-m", "papermill", path, executed, "--execution-timeout", "600"]
    command += ["--no-request-save-on-cell-execute", *arguments]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)


def finish(process):
    errors = process.communicate()[1]
    return process.returncode, errors[-3000:]


def declared(path):
    (cell,) = [c for c in nbformat.read(path, 4).cells if c.metadata.get("tags") == ["parameters"]]
    return set(re.findall(r"^(\w+) = ", cell.source, re.M))


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """Not the checkout. The notebooks share it, as they share runs/."""
    return tmp_path_factory.mktemp("elsewhere")


def grouped(path):
    """Those that share a corpus run in one process, and so build it once."""
    marks = [pytest.mark.xdist_group("corpus")] if "corpus" in declared(path) else []
    return pytest.param(path, marks=marks, id=path.stem)


@pytest.mark.parametrize("path", [grouped(path) for path in NOTEBOOKS])
def test_each_notebook_runs_with_the_solutions_of_its_exercises(path, workplace, request):
    if path.stem.startswith("06"):
        request.getfixturevalue("small_model")
    book = nbformat.read(path, 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in book.cells)
    prose = "\n".join(cell.source for cell in book.cells if cell.cell_type == "markdown")
    solutions = re.findall(r"```python\n(.*?)```\n</details>", prose, re.S)
    assert len(solutions) == prose.count("<details>") >= ("## Exercises" in prose)
    book.cells += [nbformat.v4.new_code_cell(code) for code in solutions]
    nbformat.write(book, workplace / path.name)
    # Starting workers takes longer than these small jobs, so only one notebook does it.
    smaller = SMALLER | ({} if path.stem.startswith("03c") else {"workers": 1})
    smaller = {name: value for name, value in smaller.items() if name in declared(path)}
    status, errors = finish(start(path.name, workplace, "-f", QUICK, "-y", json.dumps(smaller)))
    assert status == 0, errors
    (results,) = (workplace / "runs" / path.stem).iterdir()
    figures = [{file.stem for file in results.glob(f"*.{kind}")} for kind in ("png", "pdf")]
    assert figures[0] and figures[0] == figures[1]
    executed = nbformat.read(workplace / "out.ipynb", 4)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= len(figures[0])
    # Jupyter shows warnings, and anything else on stderr, in red.
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert not any("Not published" in output.get("text", "") for output in outputs)
    assert all(cell.outputs for cell in executed.cells[len(executed.cells) - len(solutions) :])
    record = json.loads((results / "run.json").read_text())
    assert {*record["parameters"], "output"} == declared(path)
    assert "conclusions.txt" in record["files"] or path.stem[:3] not in ("00_", "04_", "06_", "09_")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_variable_is_made_in_one_cell_alone(path):
    """Or a rerun out of order could save one cell's table under another's name."""
    made, read = [], set()
    for cell in nbformat.read(path, 4).cells:
        if cell.cell_type == "code":
            symbols = symtable.symtable(cell.source, "<cell>", "exec").get_symbols()
            made += [each.get_name() for each in symbols if each.is_assigned()]
            read |= {each.get_name() for each in symbols if not each.is_assigned()}
    assert [name for name in read | declared(path) if made.count(name) > 1] == []


@pytest.mark.xdist_group("corpus")
def test_a_part_is_published_with_its_own_settings(workplace):
    for name in "Makefile", "notebooks", "params":
        (workplace / name).symlink_to(ROOT / name)
    preset = yaml.safe_load(QUICK.read_text()) | {"workers": 1, "long_updates": 2}
    (workplace / "preset.yml").write_text(yaml.safe_dump(preset))
    command = ["make", f"VENV={sys.prefix}", f"--assume-old={sys.prefix}/.everything"]
    command += ["PRESET=preset.yml", "figures-03_pretraining.long"]
    subprocess.run(command, cwd=workplace, check=True)
    jobs = pd.read_csv(workplace / "figures/03_pretraining.long/jobs.csv")
    assert jobs.updates.tolist() == [2] * 4 and "odnet" not in set(jobs.model)


def test_every_published_folder_is_a_part_of_some_notebook():
    parts = re.search(r"^PARTS := (.*?)^figures:", (ROOT / "Makefile").read_text(), re.S | re.M)[1]
    folders = {path.name for path in (ROOT / "figures").iterdir()}
    assert folders == set(parts.replace("\\", "").split())
    assert {name.partition(".")[0] for name in folders} <= {path.stem for path in NOTEBOOKS}


def test_two_runs_at_once_on_a_users_files_keep_apart(tmp_path):
    (tmp_path / "ties.csv").write_text("from;to\n$a$;<b>\n<b>;=c\n")
    rows = [
        f"{user};2024-03-{day:02d} 0{day % 9}:15;{1 + day % 5}\n"
        for day in range(1, 21)
        for user in ("$a$", "<b>", "=c")
    ]
    (tmp_path / "posts.csv").write_text("User;Date;Rating\n" + "".join(rows))
    files = ["-p", "edges", "ties.csv", "-p", "opinions", "posts.csv", "-p", "step", "1D"]
    files += ["-p", "scale", "[1, 5]", "-p", "directed", "false"]
    runs = [
        start(FORECAST, tmp_path, *files, "-p", "horizon", h, executed=f"{h}.ipynb") for h in "23"
    ]
    for status, errors in map(finish, runs):
        assert status == 0, errors
    for folder in (folders := list((tmp_path / "runs" / "00_forecast").iterdir())):
        horizon = json.loads((folder / "run.json").read_text())["parameters"]["horizon"]
        saved = pd.read_csv(folder / "forecast.csv")
        assert (
            saved.user.tolist() == ["$a$", "<b>", "'=c"] * horizon and saved.time[0] == "2024-03-21"
        )
    assert len(folders) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "horizn", "5"], "no parameter 'horizn'; did you mean 'horizon'?"),
        (["-p", "edges", "nowhere.csv", "-p", "opinions", "posts.csv"], "no edges file at"),
        (["-p", "topic", "1.10"], "with -r topic in place of -p topic"),
    ],
)
def test_a_mistake_stops_the_notebook_with_a_clear_message(tmp_path, arguments, message):
    status, errors = finish(start(FORECAST, tmp_path, *arguments))
    assert status != 0 and message in errors and not (tmp_path / "runs").exists()


def test_every_name_in_a_preset_is_some_notebooks_parameter():
    used = {name for path in QUICK.parent.iterdir() for name in yaml.safe_load(path.read_text())}
    assert used - {"preset"} <= set().union(*map(declared, NOTEBOOKS))


@pytest.mark.parametrize(
    "inputs",
    [
        ("delhi", "edges.csv", "posts.csv", None),
        (None, "edges.csv", None, None),
        ("demo", None, None, 5),
    ],
)
def test_settings_that_would_be_ignored_are_refused(inputs):
    with pytest.raises(ValueError, match="give "):
        notebook.open_panel(*inputs[:3], step=inputs[3])
