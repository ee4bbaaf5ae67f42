"""Cells run by hand, in any order, in an IPython shell of the test's own."""

import json
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from unigo.notebook.settings import parse, refuse_unknown

START = """
import pandas as pd, unigo
from unigo import notebook
run = notebook.Run("trial", **notebook.DATA, horizon=int)
"""
LOAD = "panel = run.open_panel()"
FORECAST = "forecast = unigo.forecast(panel, horizon, model='last')"
SAVE = "run.table('mean', forecast.mean)"


def settings(**changes):
    from unigo.notebook import DATA

    values = dict.fromkeys(DATA) | {"edges": "ties.csv", "opinions": "low.csv"}
    values |= {"horizon": 2, "output": None} | changes
    return "# Settings\n" + "\n".join(f"{k} = {v!r}" for k, v in values.items())


def write_posts(path, opinion):
    Path(path).write_text(f"user,time,opinion\na,1,{opinion}\nb,1,{opinion}\na,2,{opinion}\n")


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """Runs cells as in notebooks/, with files above it, and returns the last one's error."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    (tmp_path / "ties.csv").write_text("source,target\na,b\n")
    write_posts(tmp_path / "low.csv", 0.25)
    write_posts(tmp_path / "high.csv", 0.75)
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    with mpl.rc_context(), pd.option_context("display.html.use_mathjax", True):
        yield lambda *sources: [shell.run_cell(source).error_in_exec for source in sources][-1]
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def saved(top):
    """What each folder holds, as (horizon, opinion), once its record is seen to say the same."""
    found = []
    for path in top.rglob("run.json"):
        record, table = json.loads(path.read_text()), pd.read_csv(path.with_name("mean.csv"))
        assert len(table) == record["parameters"]["horizon"]
        assert ("low" in record["parameters"]["opinions"]) == (table.a[0] < 0.5)
        found.append((len(table), table.a[0]))
    assert len(found) == len(list(top.rglob("mean.csv")))
    return sorted(found)


@pytest.mark.parametrize("output", [None, "mine"])
def test_a_new_horizon_keeps_the_earlier_result(cells, tmp_path, output):
    assert cells(settings(output=output), START, LOAD, FORECAST, SAVE, FORECAST, SAVE) is None
    assert saved(tmp_path) == [(2, 0.25)]
    assert cells(settings(horizon=3, output=output), START, LOAD, FORECAST, SAVE) is None
    assert saved(tmp_path) == [(2, 0.25), (3, 0.25)]
    assert output is None or len(pd.read_csv(tmp_path / "mine" / "mean.csv")) == 3


@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ([settings(horizon=3)], "horizon changed after this run began; run all cells"),
        ([settings(horizon=3), LOAD, FORECAST], "horizon changed"),
        ([settings(horizon=3), FORECAST, settings()], "horizon changed"),
        ([settings(horizon="three"), START], "horizon changed"),
        ([settings(opinions="high.csv"), START, FORECAST], "'forecast' is not defined"),
        ([settings(opinions="missing.csv"), START, LOAD, FORECAST], "'forecast' is not defined"),
    ],
)
def test_a_stale_result_is_refused(cells, tmp_path, then, cause):
    assert cause in str(cells(settings(), START, LOAD, FORECAST, SAVE, *then, SAVE))
    assert saved(tmp_path) == [(2, 0.25)] and len(list(tmp_path.glob("runs/trial/*"))) == 1


def test_a_new_run_clears_results_only_if_the_settings_changed(cells):
    cells("mine = {1}", settings(), START, LOAD, "def helper(): pass", settings(), START)
    assert cells("panel") is None
    assert isinstance(cells(settings(horizon=3), START, "panel"), NameError)
    assert cells("mine, helper, pd, horizon") is None


def test_a_file_that_was_replaced_must_be_read_again(cells, tmp_path):
    cells(settings(), START, LOAD, FORECAST, SAVE)
    write_posts(tmp_path / "low.csv", 0.125)
    assert "opinions changed" in str(cells(LOAD, FORECAST, SAVE))
    assert cells(START, LOAD, FORECAST, SAVE) is None
    assert saved(tmp_path) == [(2, 0.125), (2, 0.25)]


@pytest.mark.parametrize("output", [None, "."])
def test_no_order_of_cells_loses_a_result_or_leaves_a_false_record(cells, tmp_path, output):
    choices = [(h, name) for h in (2, 3) for name in ("low.csv", "high.csv", "missing.csv")]
    sources = [settings(horizon=h, opinions=name, output=output) for h, name in choices]
    sources += [START, LOAD, FORECAST, SAVE] * 12
    cells(sources[0], START)
    kept = set()
    for source in np.random.default_rng(0).choice(sources, 300):
        cells(str(source))
        if source == SAVE:
            assert kept <= (kept := set(saved(tmp_path)))
    assert len(kept) >= 3 and (tmp_path / "low.csv").exists()


def test_an_edited_cell_keeps_the_result_that_it_replaces(cells, tmp_path):
    cells(settings(), START, LOAD, FORECAST, SAVE, "run.table('other', forecast.mean)")
    assert cells("run.table('mean', forecast.mean / 2)") is None
    (folder,) = tmp_path.glob("runs/trial/*")
    (earlier,) = folder.glob("earlier/*/*")
    assert (pd.read_csv(earlier).a[0], pd.read_csv(folder / "mean.csv").a[0]) == (0.25, 0.125)
    assert json.loads((folder / "run.json").read_text())["files"] == ["mean.csv", "other.csv"]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("opinions = survey.csv  # and opinions", 'write opinions = "survey.csv"'),
        ("opinions = data/survey.csv", 'write opinions = "data/survey.csv"'),
        ("opinions = my survey (2).csv", 'write opinions = "my survey (2).csv"'),
        ("opinions = “survey.csv”", 'write opinions = "survey.csv"'),
        ('opinions = "survey.csv', 'write opinions = "survey.csv"'),
        ("edges = None\nedges = edges.csv", 'write edges = "edges.csv"'),
        (r'edges = "C:\Users\ties.csv"', r'write edges = r"C:\Users\ties.csv"'),
        ("step = 6h", 'write step = "6h"'),
        ("directed = true", "write directed = True"),
        ("columns = {user: who}", "put each word of columns in quotation marks"),
    ],
)
def test_a_setting_without_quotes_is_told_how_to_write_it(cells, capsys, line, advice):
    cells("from unigo import notebook; notebook.set_up()", f"# Settings\n{line}")
    (message,) = capsys.readouterr().out.splitlines()
    assert advice in message


def test_code_among_the_settings_keeps_its_own_error(cells, capsys):
    cells("from unigo import notebook; notebook.set_up()", "# Settings\nedges = open('no.csv')")
    assert "quotation" not in capsys.readouterr().out


def test_a_topic_is_never_taken_for_a_number(cells, tmp_path):
    rows = [f"{user},1,{row}\n" for user in "ab" for row in ("1.1,0.25", "1.10,0.75", "2,1")]
    (tmp_path / "low.csv").write_text("user,time,topic,opinion\n" + "".join(rows))
    assert "-r topic in place of -p topic" in str(cells(settings(topic=1.10), START))
    for topic, opinion in ("1.10", 0.75), (2, 1):
        assert (
            cells(settings(topic=topic), START, LOAD, f"assert panel.values.mean() == {opinion}")
            is None
        )


def test_a_mistake_shows_as_one_line_and_leaves_no_folder(cells, tmp_path, capsys):
    for mistake in settings(scale="[5, 1]"), settings(opinions="missing.csv"):
        error = cells(mistake, START, LOAD)
        assert capsys.readouterr().out.strip() == f"{type(error).__name__}: {error}"
    cells(SAVE)
    assert capsys.readouterr().out.endswith("have the cells above been run?\n")
    cells("int('my own slip')")
    assert "Traceback" in capsys.readouterr().out and not (tmp_path / "runs").exists()


def test_a_file_is_found_beside_the_notebook_unless_another_has_its_name(cells, tmp_path):
    write_posts("low too.csv", 0.25)
    assert cells(settings(opinions="low too.csv"), START, LOAD) is None
    write_posts("high.csv", 0.875)
    assert "two files called high.csv" in str(cells(settings(opinions="high.csv"), LOAD))


def test_another_notebooks_folder_is_refused(cells):
    cells(settings(output="mine"), START, LOAD, FORECAST, SAVE)
    assert "holds the results of trial" in str(cells(START.replace("trial", "other")))


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (bool, "false", False),
        (bool, "No", False),
        (bool, 1, True),
        (list, "[1, 5]", [1, 5]),
        (list, "-1,1", [-1, 1]),
        (list, "[football, ice hockey]", ["football", "ice hockey"]),
        (list, '["a, b", "c"]', ["a, b", "c"]),
        (list, "007,no", ["007", "no"]),
        (list, "delhi", ["delhi"]),
        (list, "[]", []),
        (dict, '{"user": "who"}', {"user": "who"}),
        (dict, "{user: who}", {"user": "who"}),
        (float, "1e-3", 0.001),
        (int, "none", None),
        (str, "false", "false"),
        (str, 2024, "2024"),
        (object, "[utf-8, cp1252]", ["utf-8", "cp1252"]),
        (object, "tcp://host:8786", "tcp://host:8786"),
        (Path, "[old] ties.csv", "[old] ties.csv"),
        (Path, "{2019: a.csv}", {2019: "a.csv"}),
    ],
)
def test_what_papermill_passes_is_parsed(kind, typed, value):
    parsed = parse("setting", typed, kind)
    assert parsed == value == parse("setting", parsed, kind) and type(parsed) is type(value)


@pytest.mark.parametrize(
    ("kind", "typed"), [(bool, "maybe"), (int, 2.5), (int, True), (list, "[a, b"), (dict, "user")]
)
def test_a_value_of_another_kind_is_refused(kind, typed):
    with pytest.raises(ValueError, match="setting must be"):
        parse("setting", typed, kind)


def test_a_presets_names_pass_only_with_a_preset():
    refuse_unknown({"seeds": 3, "preset": "quick"}, ["seed"])
    for given in {"seeds": 3}, {"sead": 3, "preset": "quick"}:
        with pytest.raises(ValueError, match="did you mean 'seed'"):
            refuse_unknown(given, ["seed"])
