"""A panel's people, and its rating scale."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import unigo
from tests.reading.samples import NAN, save_labelled
from tests.support import panel_of
from unigo.data.population import groups_of

POSTS = pd.DataFrame({"id": [1, 2, 3], "w1": [0, 0, 1], "w2": [0, 1, 1]})
PEOPLE = pd.DataFrame({"id": [3, 1, 7], "sex": ["f", "m", "f"], "age": [13.5, NAN, 12]})
EXPECTED = pd.DataFrame({"sex": ["m", NAN, "f"], "age": [NAN, NAN, 13.5]}, [1, 2, 3])


def test_people_from_any_table_line_up_with_the_nodes(tmp_path):
    PEOPLE.to_csv(tmp_path / "a.csv", index=False, na_rep="NA")
    PEOPLE.rename(columns={"id": "Nr"}).to_csv(
        tmp_path / "b.csv", sep=";", decimal=",", index=False
    )
    PEOPLE.to_excel(tmp_path / "c.xlsx", index=False, startrow=2)
    coded = PEOPLE.assign(sex=[2, 1, 2], age=[13.5, 99, 12])
    save_labelled(tmp_path / "d.sav", coded, {"sex": {1: "m", 2: "f"}, "age": {99: "Refused"}})
    indexed = PEOPLE.set_index("id")
    for people in PEOPLE, indexed, indexed.rename_axis(None), *tmp_path.iterdir():
        panel = unigo.read(nx.path_graph([1, 2, 3]), POSTS, people=people)
        assert_frame_equal(panel.people, EXPECTED)
        assert panel.summary()["people left out, with no posts or ties"] == "7"


def test_a_code_is_a_gap_only_where_it_stands_apart():
    people = pd.DataFrame({"id": [1, 2, 3], "grade": [8, 9, 10], "age": [13, -9, 99]})
    panel = unigo.read(None, POSTS, people=people, missing=[9, -9, 99])
    assert panel.people.grade.tolist() == [8, 9, 10] and panel.people.age.count() == 1


def test_people_survive_cuts_and_changes():
    panel = unigo.read(None, POSTS, people=PEOPLE)
    for other in panel.until(1), panel.before(2), replace(panel, name="other"):
        assert_frame_equal(other.people, EXPECTED)
    renamed = replace(panel, nodes=pd.Index(list("xyz")))
    assert_frame_equal(renamed.people, EXPECTED.set_axis(list("xyz")))
    by_hand = unigo.Panel(panel.values, panel.adjacency, panel.nodes, panel.times)
    assert by_hand.people.shape == (3, 0) and by_hand.people.index.equals(panel.nodes)


def test_the_surveys_own_table_gives_only_what_is_constant_and_unused():
    columns = {"id": [1, 1, 2, 2], "wave": [1, 2, 1, 2], "opinion": 1, "friend": [2, 2, 1, 1]}
    survey = pd.DataFrame(columns | {"sex": list("ffmm"), "mood": [1, 2, 1, 1]})
    panel = unigo.read(survey, survey, people=survey)
    assert panel.people.to_dict() == {"sex": {1: "f", 2: "m"}}


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (PEOPLE.assign(id=[1, 1, 2]), "row 1: this person's sex is 'm', and differs"),
        (PEOPLE.assign(id=list("xyz")), "none of the panel's users"),
    ],
)
def test_people_who_do_not_fit_are_refused(people, message):
    with pytest.raises(ValueError, match=message):
        unigo.read(None, POSTS, people=people)


def test_groups_by_a_column_or_by_a_roster_with_others_on_it():
    panel = unigo.read(None, POSTS, people=PEOPLE)
    for by in "sex", {3: "f", 7: "other", 1: "m"}, PEOPLE.set_index("id").sex:
        assert {group: list(users) for group, users in groups_of(panel, by).items()} == {
            "f": [2],
            "m": [0],
        }
    table = unigo.forecast(panel, 1, model="last").population(by="sex")
    assert set(table.group) == {"f", "m"}
    with pytest.raises(ValueError, match=r"by='class' is not among .*\['sex', 'age'\]"):
        groups_of(panel, "class")


@pytest.mark.parametrize(
    ("given", "scale", "answers"),
    [
        ([1, 2, 4], (1, 5), (1, 2, 3, 4, 5)),
        ([1, 3, 5], (1, 5), (1, 2, 3, 4, 5)),
        ([0, 1, NAN], (0, 1), (0, 1)),
        ([-1, 1], (-1, 1), (-1, 1)),
        ([-1, 0], (-1, 1), (-1, 0, 1)),
        ([0, 25], (0, 100), (0, 25, 50, 75, 100)),
        (np.float32([0.1, 0.3]), (0, 1), tuple(i / 10 for i in range(11))),
        ([0, 1], (0, 11), None),
        ([1, 2.37], (1, 5), None),
        ([0, 2], (0, 1), None),
        ([NAN], (0, 1), None),
    ],
)
def test_a_rating_scale_is_found_in_any_panel(given, scale, answers):
    assert panel_of(np.array([given], float), scale=scale).answers == answers


def test_a_cut_keeps_the_whole_panels_answers_until_its_values_change():
    rated = panel_of(np.array([[0, 1], [0.25, 1], [0, 0]]))
    cut = replace(rated.until(2).until(1), name="cut")
    assert cut.answers == rated.answers == (0, 0.25, 0.5, 0.75, 1)
    assert replace(cut, values=cut.values * 0.937).answers is None
    assert replace(cut, scale=(0, 2)).answers == (0, 1, 2)
    assert panel_of(np.array([[0, 1], [0.237, 1], [0, 0]])).until(1).until(1).answers is None
