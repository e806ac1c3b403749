import pytest


@pytest.fixture(scope="session")
def folder(real_data):
    """A small ACE2 with random weights, its inputs, and fme's own output."""
    return real_data.parent / "models" / "ace2"


@pytest.fixture(scope="session")
def checkpoint(folder):
    return folder / "ace2_tiny_ckpt.tar"


@pytest.fixture(scope="session")
def initial(folder):
    return folder / "initial_conditions" / "ic_2020.nc"
