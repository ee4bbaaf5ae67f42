"""JupyterLab and the book, as `make` gives them, in a real Chromium."""

import json
import os
import runpy
import secrets
import shutil
import subprocess
import sys

import pandas as pd
import psutil
import pytest

from tests.support import ROOT, wait_until

playwright = pytest.importorskip("playwright.sync_api", reason='needs the "browser" extra')
pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH"),
    pytest.mark.xdist_group("browser"),
]
MAKE = ["make", f"VENV={sys.prefix}", f"--assume-old={sys.prefix}/.everything"]
IS_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
ERRORS = "[data-mime-type='application/vnd.jupyter.stderr'], [data-mime-type$='jupyter.error']"


@pytest.fixture
def checkout(tmp_path):
    """The repository without its package, in a folder that a test may fill."""
    for name in "book", "docs", "figures", "notebooks", "params":
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in "Makefile", "README.md", "CHANGELOG.md", "LICENSE", "CITATION.cff":
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        # Tall, because JupyterLab draws only the cells that are in view.
        page = browser.new_page(viewport={"width": 1200, "height": 12000})
        page.set_default_timeout(240_000)
        playwright.expect.set_options(timeout=240_000)
        yield page
        browser.close()


@pytest.fixture
def lab(checkout):
    """The address of `make lab`, on loopback, with {} for a path."""
    from jupyter_server.serverapp import list_running_servers

    token, runtime = secrets.token_hex(), checkout / ".runtime"
    options = ["--no-browser", "--ip=127.0.0.1", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    private = {
        "JUPYTER_TOKEN": token,
        "JUPYTER_RUNTIME_DIR": str(runtime),
        "JUPYTER_CONFIG_DIR": str(checkout / ".config"),
    }
    command = [*MAKE, "lab", f"OPTIONS={' '.join(options)}"]
    with subprocess.Popen(command, cwd=checkout, env=os.environ | private) as make:
        try:
            wait_until(lambda: list(runtime.glob("jpserver-*-open.html")))
            (running,) = list_running_servers(str(runtime))
            yield f"{running['url']}{{}}?token={token}"
        finally:
            for process in psutil.Process(make.pid).children(recursive=True):
                process.terminate()


def open_notebook(page, address):
    page.goto(address)
    page.wait_for_function(IS_IDLE)


def cell(page, text):
    return page.locator(".jp-CodeCell", has=page.locator(".cm-content", has_text=text)).first


def run(page, command, start=None):
    """Choose an item of the Run menu, in the cell that holds `start`, and wait for its end."""
    if start:
        cell(page, start).locator(".jp-InputPrompt").click()
    page.evaluate(f"jupyterapp.commands.execute('notebook:{command}')")
    # After an error that returns at once, while the kernel is still turning down the later cells.
    playwright.expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    page.wait_for_function(IS_IDLE)


def retype(page, name, text):
    cell(page, "# Settings").locator(".cm-line", has_text=f"{name} = ").first.click()
    page.keyboard.press("Home")
    page.keyboard.press("Shift+End")
    page.keyboard.insert_text(f"{name} = {text}")


def set_to(page, name, value):
    """Retype a line of the settings, and run that cell alone."""
    retype(page, name, repr(value))
    run(page, "run-cell")


def test_a_forecast_is_made_rerun_and_opened_in_jupyterlab(lab, page, checkout):
    rows = [f"{user},{day},0.{day % 3 + 3}\n" for day in range(12) for user in "abc"]
    (checkout / "posts.csv").write_text("user,time,opinion\n" + "".join(rows))
    (checkout / "notebooks" / "ties.csv").write_text("source,target\na,b\nb,c\n")
    open_notebook(page, lab.format(""))
    assert page.evaluate("jupyterapp.shell.currentWidget.context.path").endswith(
        "00_forecast.ipynb"
    )

    set_to(page, "edges", "ties.csv")
    run(page, "run-all-cells")
    message = "ValueError: give either dataset, or your own opinions and, if you have any, edges"
    playwright.expect(page.locator(ERRORS).first).to_have_text(message)
    assert not (checkout / "runs").exists()

    set_to(page, "opinions", "posts.csv")
    run(page, "run-all-cells")
    set_to(page, "horizon", 2)
    run(page, "run-all-below", start="unigo.forecast(")
    playwright.expect(page.locator(ERRORS).first).to_contain_text("horizon changed after this run")
    run(page, "run-all-cells")
    assert page.locator(ERRORS).count() == 0
    runs = {
        json.loads(path.read_text())["parameters"]["horizon"]: path.with_name("forecast.csv")
        for path in checkout.glob("runs/00_forecast/*/run.json")
    }
    assert {h: pd.read_csv(path).time.nunique() for h, path in runs.items()} == {None: 3, 2: 2}

    page.get_by_role("link", name="forecast.csv").click()
    page.locator(".jp-CSVViewer").wait_for()
    assert checkout / page.evaluate("jupyterapp.shell.currentWidget.context.path") == runs[2]


def test_run_all_stops_with_its_message_in_view(lab, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    open_notebook(page, lab.format(""))
    for typed, message in ("survey.csv", 'opinions = "survey.csv"'), ('"a.csv"', "a.csv"):
        retype(page, "opinions", typed)
        run(page, "run-all-cells")
        error = page.locator(ERRORS).filter(has_text=message)
        error.wait_for()
        page.wait_for_timeout(1000)  # in case JupyterLab scrolls away again
        playwright.expect(error).to_be_in_viewport(ratio=0.9, timeout=5000)


def test_a_slider_redraws_the_explorer_in_jupyterlab(lab, page):
    open_notebook(page, lab.format("lab/tree/notebooks/07_opinion_dynamics.ipynb"))
    run(page, "run-all-cells")
    figure = page.locator("img.widget-image")
    before, source = figure.screenshot(), figure.get_attribute("src")
    slider = page.locator(".widget-slider", has_text="confidence")
    slider.locator(".noUi-base").click()
    playwright.expect(figure).not_to_have_attribute("src", source)
    playwright.expect(slider.locator(".widget-readout")).not_to_have_text("0.23")
    assert figure.screenshot() != before and page.locator(ERRORS).count() == 0


def test_the_book_drops_progress_bars_and_keeps_what_is_printed():
    pieces = ["before\n", "\rjobs: 0%|  |", "\rjobs: 100%|##|", "\n", "after\n"]
    cells = [
        {"outputs": [{"output_type": "stream", "text": [text]} for text in texts]}
        for texts in (pieces, pieces[1:4])
    ]
    source = [json.dumps({"cells": cells})]
    runpy.run_path(ROOT / "book" / "conf.py")["tidy_outputs"](None, "notebooks/a", source)
    kept = [[each["text"] for each in cell["outputs"]] for cell in json.loads(source[0])["cells"]]
    assert kept == [["before\nafter\n"], []]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm, to fetch MathJax")
def test_the_book_works_with_the_network_blocked(page, checkout):
    subprocess.run([*MAKE, "html", "EXECUTED=07_opinion_dynamics"], cwd=checkout, check=True)
    book, asked = (checkout / "runs" / "html").as_uri(), []
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    page.on("requestfailed", lambda request: asked.append(request.url))

    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{book}/notebooks/07_opinion_dynamics.html")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.get_by_alt_text("How each rule ends. Axes: stubbornness; confidence").count() == 1
    playwright.expect(page.locator("mjx-container[display='true'] > svg")).to_be_visible()
    assert "\\text" not in page.locator("article").inner_text()
    assert page.locator("[data-mjx-error]").count() == 0
    frame, play = page.locator(".animation img"), page.get_by_text("Play", exact=True).last
    first = frame.get_attribute("src")
    assert play.evaluate("element => element.tagName") == "BUTTON"
    play.click()
    playwright.expect(frame).not_to_have_attribute("src", first)
    with page.expect_navigation():
        page.get_by_role("link", name="phases.png").click()

    page.goto(f"{book}/search.html?q=sweep")
    page.locator("ul.search").get_by_role("link", name="unigo.sweep", exact=True).click()
    playwright.expect(page.locator("[id='unigo.sweep'] + dd")).to_contain_text("rules")
    assert asked == []
