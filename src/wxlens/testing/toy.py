"""A small network for model metrics to be checked on. It needs torch."""

import xarray as xr

from wxlens.modelling import Layout, ModuleModel, require_extra, wrap


def toy_model(truth: xr.Dataset) -> ModuleModel:
    """Two seeded convolutions of a daily truth's variables."""
    require_extra("models", "Checking a model metric")
    import torch

    names = list(map(str, truth))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        first, last = (torch.nn.Conv2d(*sizes, 3, padding=1) for sizes in ((len(names), 4), (4, len(names))))
    moments = {name: (float(truth[name].mean()), float(truth[name].std())) for name in names}
    layout = {"lat": truth.lat.data, "lon": truth.lon.data, "time_step": "24h", "inputs": names, "moments": moments}
    return wrap(torch.nn.Sequential(first, torch.nn.Tanh(), last), Layout.model_validate(layout), device="cpu")
