import io
import re
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import sparse

import unigo
from tests.support import definitions, panel_of
from tests.test_forecasting import AWKWARD
from unigo import plots


def every_figure(forecast):
    panel = forecast.panel
    drawn = [
        plots.posts(panel),
        plots.trajectories(panel),
        plots.network(panel),
        forecast.plot(),
        *plots.users(forecast),
    ]
    for figure in {ax.figure for ax in drawn}:
        figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return drawn


@pytest.mark.parametrize("name", ["one post", "one step", "all alike", "no ties", "long silence"])
def test_awkward_panels_are_drawn(name):
    assert all(
        ax.has_data() for ax in every_figure(unigo.forecast(AWKWARD[name], 1, model="last"))[:5]
    )


def test_a_large_panel_is_drawn_from_a_sample():
    chain = sparse.diags_array([1.0, 1.0], offsets=[1, -1], shape=(100_000, 100_000))
    _, lines, network, *_ = every_figure(
        unigo.forecast(unigo.simulate(chain, unigo.Rule(), 3), 2, model="last")
    )
    assert len(lines.lines) == 120 and network.texts[0].get_text().startswith("600 of 100,000")


def test_users_text_stays_text(tmp_path):
    ids = [r"$\broken{$", "<script>"]
    pd.DataFrame({"user": ids, "time": "2024-01-01", "opinion": 0.5}).to_csv(
        tmp_path / "<i>$^$.csv"
    )
    forecast = unigo.forecast(
        unigo.read(nx.path_graph(ids), tmp_path / "<i>$^$.csv"), 2, model="last"
    )
    assert r"user \$\broken{\$" in [
        ax.get_title("left") + ax.get_title() for ax in every_figure(forecast)
    ]
    for html in forecast._repr_html_(), forecast.panel._repr_html_():
        assert "&lt;i&gt;" in html and "<i>" not in html


def test_long_names_do_not_overprint():
    names = [f"{'a very long name ' * 5}{number}" for number in range(3)]
    run = unigo.simulate(nx.path_graph(3), unigo.Rule(), 2)
    panels = plots.runs(dict.fromkeys(names, run))
    panels[0].figure.draw_without_rendering()
    texts = [text for ax in panels for text in ax.findobj(Text) if "long" in text.get_text()]
    assert [text.get_text()[-1] for text in texts] == ["0", "1", "2"]
    boxes = [text.get_window_extent() for text in texts]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_a_line_has_the_colour_that_its_dot_ends_with():
    run = unigo.simulate(nx.path_graph(4), unigo.Rule(0.5), 5, initial=[0, 0.3, 0.6, 1])
    player = plots.animation(run)
    assert "http" not in re.sub(r"base64,[^\"]*", "", player.to_jshtml())
    dots = player._fig.axes[0].collections[-1]
    lines = [line.get_color() for line in plots.trajectories(run).lines]
    assert np.array(lines) == pytest.approx(dots.to_rgba(dots.get_array()))


def test_the_explorer_starts_on_the_knife_edge_that_the_walkthrough_describes():
    confidence = definitions("07_opinion_dynamics").explorer().children[3].value
    graph = definitions("07_opinion_dynamics").GRAPHS["random"](100)
    rules = [unigo.Rule(0, confidence), unigo.Rule(0, confidence + 0.01)]
    rules += [unigo.Rule(0, confidence, noise=0.15)]
    endings = [unigo.outcome(unigo.simulate(graph, rule, 50)).state for rule in rules]
    assert endings == ["polarization", "consensus", "consensus"]


def test_the_population_weighs_users_as_they_post_and_draws_on_given_axes():
    values = np.tile([0.2, 0.8, np.nan], (8, 1))
    values[0, 2] = 1
    forecast, ax = unigo.forecast(panel_of(values), 3, model="last"), Figure().add_subplot()
    assert forecast.plot(ax) is ax
    assert ax.lines[1].get_xydata() == pytest.approx(
        np.array([[8, 0.5], [9, 0.5], [10, 0.5]]), abs=0.01
    )


def test_the_explorer_follows_each_slider():
    *sliders, image = definitions("07_opinion_dynamics").explorer().children
    images = {bytes(image.value)}
    for slider, value in zip(sliders, ["hubs", 40, 0.3, 0.5, 0.1], strict=True):
        slider.value = value
        images.add(bytes(image.value))
    assert len(images) == 6


def test_dirichlet_energy_by_hand():
    energy = definitions("08_dynamics_vs_gnns").dirichlet_energy
    path = nx.Graph([(2, 0), (0, 1)])  # whose nodes are not in the order of their names
    assert energy(path, np.array([[0, 1, 3]])).tolist() == [2.5]


def test_a_figure_is_described_by_its_titles_and_labels():
    ax = plots.bars(pd.Series({"a": 1.0}), label="errors", title="Cost in $\nby model")
    assert repr(ax.figure) == "Cost in $ by model. Axes: errors"
