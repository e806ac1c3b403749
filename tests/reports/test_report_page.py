"""The page, in headless Chromium."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import synthetic
import wxlens
from wxlens_reports import Html, wording

FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    """Opens the page of some results. Its `trouble` lists console messages, errors and requests."""

    def open_page(results):
        folder = tmp_path_factory.mktemp("page")
        Html().write(results, folder)
        page, address = browser.new_page(viewport={"width": 1400, "height": 900}), (folder / "report.html").as_uri()
        page.trouble = []
        page.on("console", lambda message: page.trouble.append(message.text))
        page.on("pageerror", page.trouble.append)
        local = (address, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(local) or page.trouble.append(request.url))
        page.goto(address)
        return page

    return open_page


@pytest.fixture(scope="module")
def shared_page(opened, results):
    return opened(results)


@pytest.fixture
def page(shared_page):
    yield shared_page
    assert shared_page.trouble == []


def chart(page, name, **choices):
    card = page.locator(f'.chart[data-name="{name}"]')
    card.evaluate("card => card.scrollIntoView()")
    page.wait_for_function("card => views[card.dataset.chart].visible", arg=card.element_handle())
    for selector, label in choices.items():
        card.locator(f"select[name={selector}]").select_option(label=label)
    return card


def traces(card):
    return card.locator(".picture").evaluate("picture => picture.data")


def test_it_opens_with_the_scorecard_and_draws_lazily(page, hostile):
    assert page.locator("h2").first.inner_text() == "Scorecard"
    card = chart(page, "Scorecard")
    assert card.locator("td.significant").all_inner_texts() == ["−50*"] * 6
    assert card.locator(".block").all_inner_texts() == ["good", f"{hostile}failures in msl"]
    assert page.locator("#opening .failure").inner_text().startswith(f"{hostile} (msl): ")
    assert card.locator(".basis").inner_text().startswith("24 cases, coverage 99")
    assert page.locator('[data-name="places"] svg').count() == 0


@pytest.mark.parametrize(
    ("name", "marks", "count", "words"),
    [
        ("rmse", ".scatterlayer .js-line", 3, "rmse (K)"),
        ("levels", ".scatterlayer .js-line", 4, "perfect"),
        ("bins", ".bars .point", 6, "perfect ensemble"),
        ("waves", ".scatterlayer .js-line", 4, "wavenumber"),
        ("pairs", ".scatterlayer .js-line", 4, "delivered (K)"),
        ("places", ".hm image", 3, "mean (K)"),
    ],
)
def test_every_view_draws(page, hostile, name, marks, count, words):
    picture = chart(page, name).locator(".picture")
    assert picture.locator(marks).count() == count
    assert 200 < picture.bounding_box()["height"] < 900
    for expected in (words, hostile, "simulated data"):
        assert expected in picture.text_content()


def test_selectors_change_charts_and_tables_together(page, results, hostile):
    labels = {"forecast": "good", "variable": "msl", "region": hostile}
    card = chart(page, "levels", variable="msl", region=hostile, part="../<high>")
    expected = synthetic.pick(results, "levels", part="../<high>", **labels)
    assert next(own["y"] for own in traces(card) if own.get("name") == "good") == pytest.approx(expected)
    card.locator("summary").click()
    assert card.locator("td").first.inner_text().split()[0] == wording.number(expected[0])
    linked = traces(chart(page, "rmse"))
    assert linked[1]["y"] == pytest.approx(synthetic.pick(results, "rmse", **labels))
    bars = traces(chart(page, "bins", lead="72 h"))[0]
    assert bars["y"] == pytest.approx(synthetic.pick(results, "bins", lead_hours=72, **labels))
    error = results.tree["places"]["msl"].sel(forecast="base", part="error").squeeze().roll(lon=4).values
    assert np.array(traces(chart(page, "places", part="error"))[2]["z"]) == pytest.approx(error, abs=0.01)
    chart(page, "rmse", variable="t2m", region="global")


def test_hostile_names_stay_text(page, hostile):
    assert hostile in page.title()
    assert page.locator("h1").inner_text() == f"{hostile} Simulated data"
    assert chart(page, "levels").locator(".reading").inner_text() == "Read it <i>plainly</i>."
    picture = chart(page, "rmse").locator(".picture")
    picture.evaluate("picture => Plotly.Fx.hover(picture, [{curveNumber: 5, pointNumber: 0}])")
    assert picture.locator(".hovertext").text_content().startswith(f"{hostile}24 h")
    assert page.locator("img, svg a").count() == 0
    assert page.evaluate("window.hacked") is None


def test_a_chart_can_be_saved_as_a_picture(page):
    card = chart(page, "places")
    card.locator(".picture").hover()
    with page.expect_download() as download:
        card.locator(".modebar-btn").first.click()
    assert download.value.suggested_filename.startswith("places-2-m-temperature")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_the_page_prints_numbers_as_the_other_reports_do(page):
    values = [0, -0.123456, 9.96, 1234.56, 101325.4, -2000, float("inf"), float("nan")]
    printed = page.evaluate("values => values.map(value => [number(value), percent(value)])", values)
    assert printed == [[wording.number(value), wording.percent(value)] for value in values]


def test_stations_at_one_lead_without_a_baseline(opened, places):
    forecasts, _ = synthetic.random_pair(0, starts=1, leads=1)
    time = synthetic.START + 24 * synthetic.HOUR
    table = pd.DataFrame({"time": time, "lat": [40, 50], "lon": [-5, 10], "variable": "t2m", "value": 280.0})
    results = wxlens.score(forecasts, table, metrics=["rmse", places])
    page, rmse = opened(results), wording.number(synthetic.pick(results, "rmse"))
    assert chart(page, "Headline scores").locator("td").all_inner_texts() == [rmse]
    assert rmse in chart(page, "rmse").locator(".picture").text_content()
    assert chart(page, "places").locator(".point").count() == 2
    assert "imulated" not in page.locator("main").inner_text()
    assert page.trouble == []


def test_a_studys_figures_are_drawn_and_chosen(opened, study, hostile):
    page = opened(study)
    marks = {"bias": (".hm image", 4), "by lead": (".js-line", 3), "share": (".bars .point", 4), "matrix": (".hm", 2)}
    for name, (query, count) in marks.items():
        assert chart(page, f"study: {name}").locator(f".cartesianlayer {query}").count() == count, name
    assert hostile in chart(page, "study: bias").text_content()
    assert traces(chart(page, "study: share"))[0]["x"] == [-60, -30, -15]
    pull = study.figures["study"][1].values.sel(snapshot=9000).values
    zeros, dots, *_ = traces(chart(page, "study: pull", snapshot="9000"))
    assert len(zeros["x"]) == (pull == 0).sum()
    assert dots["marker"]["color"] == pytest.approx(sorted(pull[pull != 0], key=abs))
    assert chart(page, "study: scores").locator("td").first.inner_text().startswith("−0.5†")
    assert chart(page, "study_harmful.csv").locator("th").all_inner_texts()[-3:] == ["007", "NA", "=1+1"]
    assert page.evaluate("window.hacked") is None
    assert page.trouble == []
