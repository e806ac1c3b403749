"""Results with every view, from metrics that the reports have never heard of."""

import numpy as np
import pytest

import wxlens
from reports import studied
from synthetic import forecast, truth
from wxlens.plugin import CaseMetric, MapMetric, View

HOSTILE = '_</script><img src=x onerror="window.hacked=1"><b>$\\frac{a$|%{x}</b>'


class Parted(CaseMetric):
    """Each part is its own position, plus a hundredth of the mean absolute error."""

    def sums(self, block):
        return {"absolute": block.totals.absolute_error, "weight": block.totals.weight}

    def finish(self, sums, subject):
        return (sums["absolute"] / sums["weight"] / 100)[..., None] + np.arange(len(self.parts(subject)))


class Levels(Parted):
    name = "levels"
    question = "Which level?"
    reading = "Read it <i>plainly</i>."
    view = View(x_label="level")

    def parts(self, subject):
        return ["low", "../<high>"]

    def ideal(self, subject):
        return [0, 1]


class Bins(Parted):
    name = "bins"
    view = View("histogram", x_label="member", y_label="count")
    depends_on_members = True

    def parts(self, subject):
        return [f"m{member}" for member in subject.members]

    def ideal(self, subject):
        return 1 / len(subject.members)


class Waves(Parted):
    name = "waves"
    view = View("profile", x_label="wavenumber", log=True)

    def parts(self, subject):
        return [f"{line}:{x}" for line in ("forecast", "truth") for x in (0, 10, 1, 100)] + ["slope"]

    def finish(self, sums, subject):
        values = super().finish(sums, subject)
        values[..., 4:8] = [9, 7, 8, 1e-20]
        return values


class Pairs(Parted):
    name = "pairs"
    view = View("scatter", x_label="promised", y_label="delivered", diagonal=True)

    def parts(self, subject):
        return [f"{line}:{part}" for line in ("wet", "dry") for part in ("x:0", "x:1", "y:0", "y:1", "area")]


class Places(MapMetric):
    name = "places"
    needs = frozenset({"points"})

    def parts(self, subject):
        return ["mean", "error"]

    def fields(self, block):
        return np.stack([block.mean, block.mean - block.truth], axis=1)

    def signed(self, part):
        return part == "error"


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def places():
    return Places()


@pytest.fixture(scope="session")
def study():
    return studied.results_of(studied.everything(HOSTILE), ("old", HOSTILE))


@pytest.fixture(scope="session")
def results():
    """Simulated. `good` has half the error of the baseline `base`; the hostile one has a gap in `msl`."""
    random = np.random.default_rng(0)
    actual, noise = random.normal(0, 1, (26, 5, 8)), random.normal(0, 1, (24, 3, 1, 5, 8))
    valid = np.stack([actual[start : start + 3] for start in range(24)])[:, :, None]

    def both(make, values):
        return make(280 + values).merge(make(1e5 + 100 * values, "msl", "Pa"))

    forecasts = {
        "good": both(forecast, valid + 0.5 * noise + np.array([-1, 0, 1])[:, None, None]),
        "base": both(forecast, valid + noise + np.array([-1, 1])[:, None, None]),
        HOSTILE: both(forecast, valid + noise[::-1]),
    }
    forecasts[HOSTILE].msl[0, 0, 0, 0] = np.nan
    return wxlens.score(
        forecasts,
        {"source": both(truth, actual), "simulated": True},
        name=HOSTILE,
        baseline="base",
        variables=["t2m", "msl"],
        regions=["global", {"name": HOSTILE, "lat": [0, 60], "lon": [-50, 50]}],
        metrics=["rmse", Levels(), Bins(), Waves(), Pairs(), Places()],
    )
