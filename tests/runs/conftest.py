import collections

import numpy as np
import pytest

import wxlens
from synthetic import random_pair
from wxlens.engine import subjects


class Study:
    """Three simulated forecasts in one file per start, scored into one folder, with a count of the cases read."""

    def __init__(self, folder):
        self.folder, self.read = folder, collections.Counter()
        pairs = [random_pair(seed, starts=12, leads=2, members=3) for seed in range(3)]
        self.data, self.truth = dict(zip("ABC", (pair[0] for pair in pairs), strict=True)), pairs[0][1]
        self.truth.to_netcdf(folder / "truth.nc")
        for name in self.data:
            (folder / name).mkdir()
            self.write(name, range(10))

    def write(self, name, starts):
        for start in starts:
            self.data[name].isel(init_time=[start]).to_netcdf(self.folder / name / "new")
            (self.folder / name / "new").replace(self.folder / name / f"{start}.nc")

    def experiment(self, names="AB", **options):
        forecasts = {name: str(self.folder / name) for name in names}
        usual = {"truth": str(self.folder / "truth.nc"), "metrics": ["rmse", "crps", "maps"], "reports": []}
        return {"forecasts": forecasts} | usual | options

    def rerun(self, names="AB", **options):
        """The cases read, by forecast, once the results are found to be those of a run without stored sums."""
        self.read.clear()
        results = wxlens.run(self.experiment(names, **options), output=self.folder / "out")
        read = dict(self.read)
        self.assert_same(results, wxlens.run(self.experiment(names, **options)))
        return read

    @staticmethod
    def assert_same(results, expected):
        assert results.table.drop(columns=["value", "low", "high"]).equals(
            expected.table.drop(columns=["value", "low", "high"])
        )
        assert (results.run.notes, results.run.forecasts) == (expected.run.notes, expected.run.forecasts)
        assert set(results.tree.children) == set(expected.tree.children)
        for label, group in expected.tree.children.items():
            for name, array in group.data_vars.items():
                if array.dtype.kind == "f":
                    np.testing.assert_allclose(
                        results.tree[label][name],
                        array,
                        rtol=1e-6 if array.dtype == "f4" else 1e-9,
                        atol=1e-12,
                        err_msg=f"{label} {name}",
                    )


@pytest.fixture
def study(tmp_path, monkeypatch):
    made, read = Study(tmp_path), subjects.PlannedSubject.read_forecast

    def counted(subject, rows):
        made.read[subject.forecast] += len(rows)
        return read(subject, rows)

    monkeypatch.setenv("WXLENS_THREADS", "1")
    monkeypatch.setattr(subjects.PlannedSubject, "read_forecast", counted)
    return made
