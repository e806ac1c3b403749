import pytest

from sensitivity.toys import DriftModel, SmootherModel


@pytest.fixture
def drift(tmp_path):
    (tmp_path / "drift.pt").touch()
    return lambda **options: DriftModel(checkpoint=tmp_path / "drift.pt", **options)


@pytest.fixture
def smoother(tmp_path):
    """Gives a model with a checkpoint for each reach."""

    def make(*reaches, **options):
        for reach in reaches or [50]:
            (tmp_path / f"reach-{reach}.pt").write_text(str(reach))
        return SmootherModel(checkpoint=tmp_path / "reach-*.pt", **options)

    return make
