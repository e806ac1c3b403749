"""Results in a notebook. All data is simulated."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import wxlens
from reports import studied
from synthetic import forecast, truth
from wxlens.plugin import CaseMetric

MARKUP = "<img src=x onerror=alert(1)>"


class Worst(CaseMetric):
    """A stranger's metric: the mean of the members' largest error."""

    name = "worst"

    def sums(self, block):
        return block.sums(worst=np.fmax.reduce(block.forecast, axis=1) - block.truth)

    def finish(self, sums, subject):
        return sums["worst"] / sums["weight"]


@pytest.fixture(scope="module")
def results():
    """The members lie 1 and 3 K above the truth at 24 h and twice that at 48 h. The other has half those errors."""
    errors = np.outer([1, 2], [1, 3])[None, :, :, None, None] * np.ones((9, 1, 1, 5, 8))
    other = forecast(280 + errors / 2)
    other.t2m[0, 0, :, 0, 0] = np.nan
    return wxlens.score(
        {"A": {"source": forecast(280 + errors), "training_years": 2024}, MARKUP: other},
        {"source": truth(np.full((10, 5, 8), 280.0)), "simulated": True},
        name=MARKUP,
        baseline="A",
        regions=["global", "tropics"],
        metrics=["rmse", Worst(), "rank_histogram", "maps"],
    )


def test_the_table_is_escaped_and_carries_the_cautions(results):
    page = results._repr_html_()
    assert "<img" not in page
    assert page.count("&lt;img") > 3
    for words in (
        "(simulated data)",
        "<th>lead_hours</th>",
        "<td>worst</td>",
        "<td>†</td>",
        "training years",
        "missing",
    ):
        assert words in page
    assert "<th>group</th>" not in page


def test_a_strangers_metric_is_drawn_with_its_values(results):
    (figure,) = gallery = results.plot("worst", region="tropics")
    lines = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(lines, [[3, 6], [1.5, 3]])
    assert any("tropics" in text.get_text() and "simulated" in text.get_text() for text in figure.texts)
    (image,) = re.findall(r"base64,([^\"]+)", gallery._repr_html_())
    assert imread(io.BytesIO(base64.b64decode(image))).std() > 0.05


def test_choices_and_the_scorecard(results):
    assert len(results.plot("rank_histogram", lead=["1d", "2d"], regions="all")) == 4
    assert len(results.plot("maps", part="error")) == 1
    assert "against A" in " ".join(text.get_text() for text in results.plot()[0].texts)


def test_every_figure_of_a_series_or_model_metric():
    study = studied.results_of(studied.everything())
    titles = {figure.texts[0].get_text() for figure in study.plot("study", snapshot=9000)}
    assert all(any(figure.title in title for title in titles) for figure in studied.everything().figures)
    with pytest.raises(wxlens.InputError, match="scorecard needs a `baseline`"):
        study.plot()


def test_the_code_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(
        re.findall(
            r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/results.md").read_text("utf-8"), re.DOTALL
        )[0]
    )
    assert Path("rmse.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("metric", "choices", "message"),
    [
        ("rmes", {}, "Did you mean 'rmse'"),
        ("rmse", {"region": "mars"}, "global, tropics"),
        ("rmse", {"colour": "red"}, "'colour'"),
    ],
)
def test_a_wrong_choice_is_named(results, metric, choices, message):
    with pytest.raises(wxlens.InputError, match=message):
        results.plot(metric, **choices)
