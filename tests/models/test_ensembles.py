import numpy as np
import pytest
import xarray as xr

import wxlens
from synthetic import HOUR, START
from toy_models import Extrapolation, gain_file
from wxlens.data import EARTH_RADIUS_KM, RegularGrid
from wxlens.modelling.noise import correlated_noise


@pytest.fixture
def weights(tmp_path):
    """Gains of 1, 2 and 10, in files that a plain sort would put out of order, and a control of 0."""
    for gain in (1, 2, 10):
        gain_file(tmp_path / f"w{gain}.pt", gain)
    return str(tmp_path / "w*.pt"), str(gain_file(tmp_path / "control.pt", 0))


def with_members(analyses, count):
    members = xr.DataArray(np.arange(count), {"member": np.arange(count)})
    return analyses.assign(t2m=(analyses.t2m + members * analyses.t2m / 100).assign_attrs(units="K"))


def first_step(t2m, gains):
    gain = xr.DataArray(gains, dims="member")
    return (t2m[1] + gain * (t2m[1] - t2m[0]) + 1).transpose("member", ...)


def run(model, initial, lead="6h", init=START, **options):
    return wxlens.forecast(model, initial, init, lead, **options).t2m.isel(init_time=0)


def test_member_i_pairs_state_i_with_checkpoint_i(analyses, weights):
    initial = with_members(analyses, 4)
    forecast = run(Extrapolation(checkpoint=weights[0], control_checkpoint=weights[1]), initial)
    np.testing.assert_allclose(forecast[1], first_step(initial.t2m, [0, 1, 2, 10]), rtol=1e-5)
    with pytest.raises(wxlens.InputError, match=r"4 initial states and 3 checkpoints.*control_checkpoint"):
        run(Extrapolation(checkpoint=weights[0]), initial)


def test_either_half_alone(analyses, weights):
    by_weights = run(Extrapolation(checkpoint=weights[0]), analyses)
    assert by_weights.member.values.tolist() == [1, 2, 3]
    np.testing.assert_allclose(by_weights[1], first_step(analyses.t2m, [1, 2, 10]), rtol=1e-5)
    initial = with_members(analyses, 4)
    by_states = run(Extrapolation(checkpoint=weights[1]), initial, members=3)
    np.testing.assert_allclose(by_states[1], first_step(initial.t2m, [0] * 4)[:3], rtol=1e-6)


@pytest.mark.parametrize("method", ["noise", "bred", "lagged"])
def test_a_member_is_the_same_whatever_the_batch_size_or_company(analyses, tmp_path, method):
    file, start = gain_file(tmp_path / "half.pt", 0.5), START + 48 * HOUR
    many = run(Extrapolation(checkpoint=file), analyses, "12h", start, perturbation=method, members=5)
    starts = [start - 6 * HOUR, start]
    few = wxlens.forecast(
        Extrapolation(checkpoint=file, batch=1), analyses, starts, "12h", perturbation=method, members=3
    )
    np.testing.assert_array_equal(few.t2m[1], many[:, :3])
    np.testing.assert_array_equal(many[:, 0], run(Extrapolation(checkpoint=file), analyses, "12h", start))
    assert len({member.values.tobytes() for member in many[-1]}) == 5


def test_a_lagged_member_is_an_earlier_forecast(analyses, tmp_path):
    model = Extrapolation(checkpoint=gain_file(tmp_path / "half.pt", 0.5))
    lagged = run(model, analyses, "6h", START + 24 * HOUR, perturbation={"lagged": {"every": "12h"}}, members=3)
    np.testing.assert_array_equal(lagged.sel(member=2), run(model, analyses, "30h")[-2:])


def test_a_bred_vector_turns_to_what_grows_and_keeps_its_size(analyses):
    from wxlens.plugin import Model

    class Stretch(Model):
        name = "stretch"

        def build(self, request):
            stepper = wxlens.plugin.registry.installed().find(Model, "persistence")().build(request)
            growth = np.where(np.arange(32) == 12, 3, 1)
            return type("Stretching", (type(stepper),), {"advance": lambda _, state: {"t2m": state["t2m"] * growth}})(
                **vars(stepper)
            )

    start = analyses.time.values[-1]
    options = {"perturbation": {"bred": {"cycles": 9, "amplitude": 0.5}}, "members": 2}
    control, member = run(Stretch(), analyses[["t2m"]], "6h", start, **options)[0].astype(float)
    weights = np.cos(np.radians(control.lat))
    size = float(np.sqrt(((member - control) ** 2).weighted(weights).mean()))
    assert size == pytest.approx(0.5 * float(control.weighted(weights).std()), rel=1e-3)
    share = (member - control).values.ravel() ** 2
    assert share[12] / share.sum() > 0.99


def test_noise_has_unit_variance_and_the_stated_length():
    grid, random = RegularGrid.of_step(3), np.random.default_rng(0)
    fields = np.array([correlated_noise(grid, 1000, random) for _ in range(300)]).reshape(300, *grid.shape)
    np.testing.assert_allclose(fields[:, [1, 30, 50]].var(axis=(0, 2)), 1, atol=0.2)
    for rows in (2, 5):
        distance = np.radians(3 * rows) * EARTH_RADIUS_KM
        correlation = (fields[:, 10:40] * fields[:, 10 + rows : 40 + rows]).mean()
        assert correlation == pytest.approx(np.exp(-0.5 * (distance / 1000) ** 2), abs=0.03)


def test_seeds_and_bad_options(analyses):
    def noisy(**options):
        return run("persistence", analyses[["t2m"]], perturbation={"noise": options})

    assert noisy().sizes["member"] == 10
    assert (noisy(seed=1)[0, 1] != noisy()[0, 1]).all()
    with pytest.raises(wxlens.InputError, match="no input z500"):
        noisy(variables=["z500"])
    with pytest.raises(wxlens.InputError, match="'noise', 'bred', 'lagged'"):
        run("persistence", analyses, perturbation="noisy")
