"""Codes for no answer, value labels, and answers in words."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import unigo
from tests.reading.samples import NAN, pairs, save_labelled, told

LABELLED = pytest.mark.parametrize("suffix", ["dta", "sav"])
AGREEMENT = ["Disagree", "Neither", "Agree"]


def survey(path, first, second, labels, **options):
    columns = {"id": list("abc"), "wave1": first, "wave2": second}
    return save_labelled(path, columns, {"wave1": labels, "wave2": labels}, **options)


@LABELLED
@pytest.mark.parametrize(
    "words",
    [
        ("Don't know", "Refused"),
        ("DK", "NA"),
        ("98. Don’t know (volunteered)", "99. No answer/refused"),
        ("Weiß nicht", "Keine Angabe"),
        ("Can't choose", "Prefer not to say"),
    ],
)
def test_codes_labelled_as_no_answer_are_silence(tmp_path, suffix, words):
    labels = {0: "Cold", 50: "No feeling", 100: "Warm", 98: words[0], 99: words[1]}
    path = survey(tmp_path / f"s.{suffix}", [97, 98, 50], [99, 100, 98], labels)
    panel = unigo.read(None, path, scale=(0, 100))
    assert_array_equal(panel.values, [[97, NAN, 50], [NAN, 100, NAN]])
    assert panel.notes == {
        f"opinions coded 98 ({words[0]}) left out": 2,
        f"opinions coded 99 ({words[1]}) left out": 1,
    }
    assert panel.answer_labels == {0: "Cold", 50: "No feeling", 100: "Warm"}


@LABELLED
def test_an_odd_label_on_a_long_scale_needs_a_decision(tmp_path, suffix):
    path = survey(tmp_path / f"s.{suffix}", [97, 98, 50], [3, 4, 5], {98: "Nie wiem"})
    with pytest.raises(ValueError, match=r"98 is 'Nie wiem'; pass missing=\[98\]"):
        unigo.read(None, path, scale=(0, 100))
    for missing, value in ([98], NAN), ("nie wiem", NAN), ([], 98):
        assert_array_equal(
            unigo.read(None, path, scale=(0, 100), missing=missing).values[0, 1], value
        )


@LABELLED
def test_labels_that_only_sound_like_no_answer_are_answers(tmp_path, suffix):
    labels = {1: "Would refuse the vaccine", 2: "No opinion", 3: "Never absent", 9: "Refused"}
    panel = unigo.read(
        None, survey(tmp_path / f"s.{suffix}", [1, 2, 3], [9, 1, 1], labels), scale=(1, 3)
    )
    assert_array_equal(panel.values, [[1, 2, 3], [NAN, 1, 1]])
    assert list(panel.answer_labels) == [1, 2, 3]


def test_spss_declares_missing_codes_without_labels(tmp_path):
    declared = {"wave1": [{"lo": 90, "hi": 99}], "wave2": [7]}
    path = survey(tmp_path / "s.sav", [97, 7, 50], [97, 7, 5], {0: "Cold"}, missing_ranges=declared)
    panel = unigo.read(None, path, scale=(0, 100))
    assert_array_equal(panel.values, [[NAN, 7, 50], [97, NAN, 5]])
    assert panel.notes == {"opinions coded 97 left out": 1, "opinions coded 7 left out": 1}


@pytest.mark.parametrize("code", [99, 0, -9])
def test_a_code_outside_the_scale_is_advised_to_be_missing(read, tmp_path, code):
    posts = f"id,w1,w2\na,1,{code}\nb,5,2\n"
    with pytest.raises(ValueError, match=rf"row 2: .* pass missing=\[{code}\]"):
        read("a,b\n", posts, scale=(1, 5))
    with pytest.raises(ValueError, match=r"scale=.*missing="):
        read("a,b\n", posts)
    panel = read("a,b\n", posts, scale=(1, 5), missing=[code])
    assert_array_equal(panel.values, [[1, 5], [NAN, 2]])
    assert panel.notes == {f"opinions coded {code} left out": 1}
    path = survey(tmp_path / "s.sav", [1, code, 5], [2, 2, 2], {code: "Never heard of it"})
    with pytest.raises(ValueError, match=f"missing=.*{code} is 'Never heard of it'"):
        unigo.read(None, path, scale=(1, 5))


@LABELLED
def test_labels_are_the_ids_though_each_column_numbers_them_apart(tmp_path, suffix):
    labels = {"source": {1: "ann", 2: "bob"}, "target": {1: "bob", 2: "cat"}}
    ties = save_labelled(tmp_path / f"t.{suffix}", {"source": [1, 2], "target": [1, 2]}, labels)
    columns = {"user": [1, 2, 3], "time": [1, 1, 1], "opinion": [0.25, 0.5, 1]}
    posts = save_labelled(
        tmp_path / f"p.{suffix}", columns, {"user": {1: "cat", 2: "ann", 3: "bob"}}
    )
    panel = unigo.read(ties, posts)
    assert pairs(panel.graph) == ["annbob", "bobcat"]
    assert panel.opinions.loc[1].to_dict() == {"ann": 0.5, "bob": 1, "cat": 0.25}
    save_labelled(posts, columns, {"user": {1: "ann", 2: "ann", 3: "bob"}})
    with pytest.raises(ValueError, match="two users are labelled 'ann'"):
        unigo.read(ties, posts)


@LABELLED
def test_numbered_people_keep_their_numbers_beside_labelled_codes(tmp_path, suffix):
    columns = {"id": [1, 2, 3], "friend1": [2, 997, 1], "friend2": [3, 999, NAN]}
    labels = {"friend1": {997: "At another school"}, "friend2": {3: "Cat", 999: "Refused"}}
    ties = save_labelled(tmp_path / f"t.{suffix}", columns, labels)
    panel = unigo.read(ties, pd.DataFrame({"id": [1, 2, 3], "w1": 0, "w2": 1}))
    assert list(panel.nodes) == ["1", "2", "3"] and pairs(panel.graph) == ["12", "13", "31"]
    assert "997 (At another school)" in told(panel) and "999 (Refused)" in told(panel)


@LABELLED
def test_ties_labelled_with_names_match_opinions_by_number(tmp_path, suffix):
    labels = {end: {1: "Ann", 2: "Bo", 3: "Cy"} for end in ("ego", "alter")}
    ties = save_labelled(tmp_path / f"t.{suffix}", {"ego": [1, 2], "alter": [3, 1]}, labels)
    panel = unigo.read(ties, pd.DataFrame({"id": [1, 2, 3], "w1": 0, "w2": 1}))
    assert pairs(panel.graph) == ["13", "21"]


def test_a_time_that_spss_declares_missing_is_blank(tmp_path):
    columns = {"user": "a", "time": [1, -9], "opinion": 1}
    path = save_labelled(tmp_path / "s.sav", columns, {}, missing_ranges={"time": [-9]})
    with pytest.raises(ValueError, match="row 2: the time is blank"):
        unigo.read(None, path)


@pytest.mark.parametrize("version", [114, 117])
def test_old_stata_files_take_an_encoding(tmp_path, version):
    (tmp_path / "ties.csv").write_text("source,target\nŠárka,Jiří\n", "cp1250")
    stored = [name.encode("cp1250").decode("latin-1") for name in ("Šárka", "Jiří")]
    for users in stored, pd.Categorical(stored):
        posts = pd.DataFrame({"user": users, "time": 1, "opinion": 0.5})
        posts.to_stata(tmp_path / "posts.dta", version=version, write_index=False)
        panel = unigo.read(tmp_path / "ties.csv", tmp_path / "posts.dta", encoding="cp1250")
        assert list(panel.nodes) == ["Jiří", "Šárka"]
    posts.assign(user=["Šárka", "Jiří"]).to_stata(tmp_path / "posts.dta", version=118)
    panel = unigo.read(tmp_path / "ties.csv", tmp_path / "posts.dta", encoding="cp1250")
    assert list(panel.nodes) == ["Jiří", "Šárka"]


@pytest.mark.parametrize("code", ["-1", "0", "999", "nobody"])
def test_a_code_among_ids_is_left_out_or_else_named(read, code):
    files = f"ego,alter\n3,{code}\n4,{code}\n3,4\n", "id,w1,w2\n3,1,1\n4,1,1\n"
    panel = read(*files, missing=[code])
    assert list(panel.nodes) == ["3", "4"] and pairs(panel.graph) == ["34"]
    assert panel.notes == {f"ids coded {code} left out": 2}
    assert read(*files).summary()["ids with ties and no posts"] == code


def test_a_pupil_may_have_the_number_of_a_code():
    posts = pd.DataFrame({"id": [*range(120), -9, 999], "w1": 99, "w2": 1})
    ties = pd.DataFrame({"ego": [98, 99, 0, 5, -9], "alter": [99, 0, 98, 999, 5]})
    panel = unigo.read(ties, posts, missing=[0, 98, 99, -9, 999])
    assert list(panel.nodes) == list(range(120))
    assert sorted(panel.graph.edges) == [(0, 98), (98, 99), (99, 0)]
    assert np.isnan(panel.values[0]).all() and "blank opinions" not in panel.notes


def test_answers_in_words(read):
    posts = "id,w1,w2\na,agree, Don’t know\nb,Disagree,\n"
    panel = read("a,b\n", posts, answers=AGREEMENT, missing="Don't know")
    assert_array_equal(panel.values, [[3, 1], [NAN, NAN]])
    assert (panel.scale, panel.answers) == ((1, 3), (1, 2, 3))
    assert panel.answer_labels == {1: "Disagree", 2: "Neither", 3: "Agree"}
    spread = read("a,b\n", posts, answers=AGREEMENT, missing="Don't know", scale=(-1, 1))
    assert spread.values[0].tolist() == [1, -1] and spread.answers == (-1, 0, 1)
    with pytest.raises(
        ValueError, match=r"row 2: the opinion 'Don’t know' is not among .*missing="
    ):
        read("a,b\n", posts, answers=AGREEMENT)
    with pytest.raises(ValueError, match=r"'agree' is not a number; .* answers="):
        read("a,b\n", posts)


@pytest.mark.parametrize(
    ("posts", "answers", "expected"),
    [
        ("a,1,None\nb,1,Some\n", ["None", "Some"], [1, 2]),
        ("user,time,opinion\na,1,3\nb,1,1.0\n", AGREEMENT, [3, 1]),
        ("user,time,opinion\na,1,1\nb,1,2.0\n", [3, 2, 1], [3, 2]),
        ("time,a,b\n1,1 - Never,2\n", ["1 - Never", 2, "3 - Always"], [1, 2]),
    ],
)
def test_answers_as_other_exports_write_them(read, posts, answers, expected):
    assert read("a,b\n", posts, answers=answers).values[0].tolist() == expected


@pytest.mark.parametrize("answers", ["Agree", ["Yes"], ["Yes", "yes"], {"No", "Yes"}])
def test_answers_must_be_an_ordered_list(read, answers):
    with pytest.raises(ValueError, match="answers must list"):
        read(answers=answers)


@LABELLED
def test_waves_that_code_their_labels_apart_need_the_words(tmp_path, suffix):
    labels = {"w1": {1: "Agree", 2: "Disagree"}, "w2": {1: "Disagree", 2: "Neither", 3: "Refused"}}
    columns = {"id": list("abc"), "w1": [1, 2, 1], "w2": [1, 2, 3]}
    path = save_labelled(tmp_path / f"s.{suffix}", columns, labels)
    with pytest.raises(ValueError, match=r"'Disagree' is coded 1.* in 'w2' .*answers="):
        unigo.read(None, path, scale=(1, 3))
    assert_array_equal(unigo.read(None, path, answers=AGREEMENT).values, [[3, 1, 3], [1, 2, NAN]])


QUALTRICS = [
    ["StartDate", "EndDate", "RecordedDate", "ResponseId", "Q1", "Q2", "wave"],
    [
        "Start Date",
        "End Date",
        "Recorded Date",
        "Response ID",
        "Name",
        "More buses,\nplease",
        "wave",
    ],
    [f'{{"ImportId":"{name}"}}' for name in "startDate endDate date _recordId QID1 QID2 w".split()],
    [*["2024-03-01 10:00:00"] * 3, "R_1", "a", "Agree", "1"],
    [*["2024-03-02 11:30:00"] * 3, "R_2", "b", "Neither", "1"],
    [*["2024-04-05 09:10:00"] * 3, "R_3", "a", "Disagree", "2"],
]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_a_qualtrics_export(tmp_path, suffix):
    path = tmp_path / f"export.{suffix}"
    rows = pd.DataFrame(QUALTRICS)
    encoding = "utf-16" if suffix == "tsv" else "utf-8"
    if suffix == "xlsx":
        rows.drop(2).to_excel(path, header=False, index=False)
    else:
        separator = "\t" if suffix == "tsv" else ","
        rows.to_csv(path, header=False, index=False, sep=separator, encoding=encoding)
    columns = {"user": "Q1", "opinion": "Q2"}
    panel = unigo.read(
        nx.path_graph("ab"), path, answers=AGREEMENT, columns=columns, encoding=encoding
    )
    assert_array_equal(panel.values, [[3, 2], [1, NAN]])


@pytest.mark.parametrize(
    "time", ["2024/03/{} 9:15:02 PM GMT+1", "3/{}/2024 21:15:02", "2024/03/{} 9:15:02 PM EST"]
)
def test_a_google_forms_export(read, time):
    ties = (
        'Timestamp,Your name,Who are your friends?\n{},Ann Lee,"Bo, Cy"\n{},Bo,Ann Lee;Cy\n{},Cy,\n'
    )
    posts = "Timestamp,Your name,More buses?\n{},Ann Lee,Agree\n{},Bo,Disagree\n{},Cy,Neither\n"
    files = [text.format(*map(time.format, (13, 13, 14))) for text in (ties, posts)]
    columns = {"user": "Your name", "opinion": "More buses?", "target": ["Who are your friends?"]}
    panel = read(*files, answers=AGREEMENT, columns=columns, step="MS")
    assert panel.opinions.iloc[0].to_dict() == {"Ann Lee": 3, "Bo": 1, "Cy": 2}
    assert pairs(panel.graph) == ["Ann LeeBo", "Ann LeeCy", "BoAnn Lee", "BoCy"]
