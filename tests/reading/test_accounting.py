"""Whatever an input holds is used, or named in the summary, or refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import unigo
from tests.reading.samples import history, save_labelled, told

EDGES = [
    {"source": list("abc"), "target": list("bcd")},
    {"ego": list("abc"), "alter": list("bcd"), "wave": [1, 1, 2]},
    {"id": list("abc"), "friend1": list("bcd"), "friend2": list("daa")},
]
OPINIONS = [
    {"user": list("abcdab"), "time": [1, 1, 1, 1, 2, 2], "opinion": [1, 2, 3, 4, 5, 1]},
    {"id": list("abcd"), "wave1": [1, 2, 3, 4], "wave2": [5, 4, 3, 2]},
    {"time": [1, 2], "a": [1, 2], "b": [3, 4], "c": [5, 5], "d": [1, 1]},
]
PEOPLE = {"id": list("abcd"), "sex": list("fmfm")}
HEADINGS = st.sampled_from(
    "baseline education notes stop end_year weight sign kind date wave3 q7 score friend3 "
    "friend1_sex January item duration name email".split()
) | st.from_regex(r"x[a-z]{3}(_w?[1-3])?", fullmatch=True)
CELLS = st.sampled_from([[1, 2], [3], [0.5, 99], [-1], ["a", "d"], ["yes", "no"], ["2024-03-01"]])


def read_saved(folder, suffix, tables, **options):
    paths = [folder / f"{name}.{suffix}" for name in ("edges", "opinions", "people")]
    for path, table in zip(paths, tables, strict=True):
        if suffix == "csv":
            table.to_csv(path, index=False)
        else:
            save_labelled(path, table, {})
    return unigo.read(*paths[:2], people=paths[2], scale=(1, 5), **options)


@settings(max_examples=120)
@given(st.data(), st.sampled_from(EDGES), st.sampled_from(OPINIONS), HEADINGS, CELLS)
def test_an_added_column_is_used_or_named_or_refused(tmp_path, data, edges, opinions, name, cells):
    tables = [pd.DataFrame(columns) for columns in (edges, opinions, PEOPLE)]
    suffix = data.draw(st.sampled_from(["csv", "sav"]))
    clean = read_saved(tmp_path, suffix, tables)
    table = data.draw(st.sampled_from(tables))
    table.insert(data.draw(st.integers(0, table.shape[1])), name, np.resize(cells, len(table)))
    try:
        panel = read_saved(tmp_path, suffix, tables)
    except ValueError as error:
        assert any(str(cause) in str(error) for cause in (name, *cells))
        return
    assert name in told(panel)
    if any(name in text for row, text in panel.read_as.items() if row.endswith("not used")):
        assert_frame_equal(panel.opinions, clean.opinions)
        assert history(panel) == history(clean)


@given(
    st.data(), st.sampled_from(EDGES), st.sampled_from(OPINIONS), st.sampled_from([-9, 0, 8, 99])
)
def test_an_added_code_is_named_or_refused(tmp_path, data, edges, opinions, code):
    tables = [pd.DataFrame(columns, dtype=object) for columns in (edges, opinions, PEOPLE)]
    clean = read_saved(tmp_path, "csv", tables)
    is_id = data.draw(st.booleans())
    table = tables[0] if is_id else tables[1]
    table.iloc[data.draw(st.integers(0, 1)), 1 if is_id else -1] = code
    if is_id:
        assert (
            str(code) in read_saved(tmp_path, "csv", tables).summary()["ids with ties and no posts"]
        )
    else:
        with pytest.raises(ValueError, match=rf"missing=\[{code}\]"):
            read_saved(tmp_path, "csv", tables)
    panel = read_saved(tmp_path, "csv", tables, missing=[code])
    assert panel.notes[f"{'ids' if is_id else 'opinions'} coded {code} left out"] == 1
    assert list(panel.nodes) == list("abcd")
    assert np.isnan(panel.values).sum() - np.isnan(clean.values).sum() == (not is_id)


def test_other_sheets_and_topics_are_named(tmp_path):
    posts = pd.DataFrame({"user": "a", "time": 1, "topic": ["guns", "tax"], "opinion": 1})
    with pd.ExcelWriter(tmp_path / "posts.xlsx") as workbook:
        for sheet in "2023", "2024":
            posts.to_excel(workbook, sheet_name=sheet, index=False)
    summary = unigo.read(None, tmp_path / "posts.xlsx", topic="guns").summary()
    assert summary[["sheets not used for the opinions", "topics not used"]].tolist() == [
        "2024",
        "tax",
    ]


def test_a_wrong_file_name_suggests_the_one_beside_it(tmp_path):
    (tmp_path / "Survey.csv").touch()
    for name in "survy.csv", "survey.xlsx", "survey":
        with pytest.raises(FileNotFoundError, match=r"did you mean 'Survey.csv'\?"):
            unigo.read(None, tmp_path / name)


def test_a_broken_json_line_has_its_own_number(tmp_path):
    record = '{"user": "a", "time": 1, "opinion": 1}\n'
    (tmp_path / "posts.jsonl").write_text(record + "\n" + record + record[:20] + "\n" + record)
    with pytest.raises(ValueError, match="line 4 is not a whole JSON record"):
        unigo.read(None, tmp_path / "posts.jsonl")


def test_a_step_that_leaves_nothing_to_score_is_blamed(read):
    with pytest.raises(ValueError, match="shorter step="):
        unigo.evaluate(read(step=10), [])


@pytest.mark.parametrize("topic", ["alcohol", "tobacco", "cannabis"])
@pytest.mark.parametrize("is_declared", [False, True])
def test_glasgow_as_a_survey_office_saves_it(real, tmp_path, topic, is_declared):
    real("glasgow")  # which skips if there is no way to get it
    panels = {each: unigo.load("glasgow", topic=each) for each in {topic, "alcohol"}}
    named = panels[topic]
    numbers = {user: i + 1 for i, user in enumerate(named.nodes)}  # so 98 and 99 are pupils too
    columns = {"id": list(numbers.values()), "age": named.people.age.fillna(-9).to_numpy()}
    columns["sex"] = named.people.sex.map({"boy": 1, "girl": 2}).to_numpy()
    labels = {"sex": {1: "boy", 2: "girl"}, "age": {-9: "Missing"}}
    for wave in named.times:
        for each, panel in panels.items():
            columns[f"{each}_w{wave}"] = panel.opinions.loc[wave].fillna(99).to_numpy()
            labels[f"{each}_w{wave}"] = panel.answer_labels | {98: "Don't know", 99: "Absent"}
        graph = named.graph_at(wave)
        friends = np.array([[*map(numbers.get, graph[user]), *[999] * 6][:6] for user in numbers])
        for slot in range(6):
            columns[f"friend{slot + 1}_w{wave}"] = friends[:, slot]
            labels[f"friend{slot + 1}_w{wave}"] = {999: "No friend named"}
    declared = {name: [max(own)] for name, own in labels.items() if is_declared and name != "sex"}
    path = save_labelled(tmp_path / "survey.sav", columns, labels, missing_ranges=declared)

    panel = unigo.read(path, path, people=path, topic=topic, scale=named.scale)
    assert_array_equal(panel.values, named.values)
    for name in "indptr", "speakers", "weights", "starts", "ends":
        assert_array_equal(getattr(panel.ties, name), getattr(named.ties, name))
    assert_frame_equal(panel.people.set_axis(named.nodes), named.people, check_like=True)
    assert (panel.answers, panel.answer_labels) == (named.answers, named.answer_labels)
    assert panel.directed and list(panel.times) == list(named.times)
