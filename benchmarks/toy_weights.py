"""Toy weights for the models that run in their makers' runtimes, with simulated initial states for one start.

Each function gives the initial file and the model's options.
"""

import datetime as dt

import numpy as np
import pandas as pd
import xarray as xr

from wxlens.data import HOUR, QUANTITIES
from wxlens_ace.variables import translate
from wxlens_pangu.graphs import VARIABLES

LEVELS = [float(name[1:]) for name in VARIABLES if name.startswith("z")]
MEANS = {"z": 5e4, "q": 1e-3, "t": 250, "u": 10, "v": 5, "msl": 1e5, "u10": 3, "v10": 2, "t2m": 280}
LAYERED = {"air_temperature": 250, "specific_total_water": 1e-3, "eastward_wind": 10, "northward_wind": 5}
PROGNOSTICS = {"PRESsfc": 1e5, "surface_temperature": 285, "TMP2m": 280, "Q2m": 5e-3, "UGRD10m": 3, "VGRD10m": 2} | {
    f"{name}_{layer}": mean for name, mean in LAYERED.items() for layer in range(8)
}
DIAGNOSTICS = {"PRATEsfc": 3e-5, "TMP850": 275, "h500": 5500, "LHTFLsfc": 80, "SHTFLsfc": 20}
FORCINGS = {"ocean_fraction": 0.6, "sea_ice_fraction": 0.1, "DSWRFtoa": 330}


def about(mean, coords):
    noise = np.random.default_rng(0).standard_normal([len(own) for own in coords.values()], "f4")
    return xr.DataArray(mean * (1 + 0.01 * noise), coords)


def pangu(folder, rows, start):
    """Graphs of 6 and 24 hours that pass their inputs on."""
    import onnx

    shape, ends = (rows, 2 * (rows - 1)), {"": (5, len(LEVELS)), "_surface": (4,)}
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(end + own, onnx.TensorProto.FLOAT, ends[own] + shape) for own in ends]
        for end in ("input", "output")
    )
    nodes = [onnx.helper.make_node("Identity", [f"input{own}"], [f"output{own}"]) for own in ends]
    graph = onnx.helper.make_graph(nodes, "pangu", inputs, outputs)
    for hours in (6, 24):
        model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 13)])
        onnx.save(model, folder / f"pangu_weather_{hours}.onnx")
    space = {"lat": np.linspace(90, -90, rows), "lon": np.linspace(0, 360, shape[1], endpoint=False)}
    state = xr.Dataset()
    for name, mean in MEANS.items():
        coords = {"time": pd.to_datetime([start])} | ({"level": LEVELS} if len(name) == 1 else {}) | space
        state[name] = about(mean, coords).assign_attrs(units=QUANTITIES[name].units)
    state.to_netcdf(folder / "pangu-initial.nc")
    return str(folder / "pangu-initial.nc"), {"checkpoint": str(folder / "pangu_weather_24.onnx")}


def ace(folder, rows, start):
    """ACE2's prognostic variables through a random SFNO of 8 channels, with eleven days of forcing."""
    import torch
    from fme.ace.stepper import StepperConfig
    from fme.core.coordinates import HybridSigmaPressureCoordinate, LatLonCoordinates
    from fme.core.dataset_info import DatasetInfo
    from fme.core.step import StepSelector

    lat = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(rows)[0]))
    space = {"lat": lat, "lon": np.linspace(0, 360, 2 * (rows - 1), endpoint=False)}
    means = PROGNOSTICS | DIAGNOSTICS | FORCINGS
    network = {"embed_dim": 8, "num_layers": 2, "scale_factor": 1, "operator_type": "dhconv"}
    step = {
        "builder": {"type": "SphericalFourierNeuralOperatorNet", "config": network},
        "in_names": [*PROGNOSTICS, *FORCINGS],
        "out_names": [*PROGNOSTICS, *DIAGNOSTICS],
        "normalization": {"network": {"means": means, "stds": {name: mean / 100 for name, mean in means.items()}}},
    }
    info = DatasetInfo(
        horizontal_coordinates=LatLonCoordinates(**{axis: torch.tensor(own).float() for axis, own in space.items()}),
        vertical_coordinate=HybridSigmaPressureCoordinate(torch.zeros(9), torch.linspace(0, 1, 9)),
        timestep=dt.timedelta(hours=6),
    )
    stepper = StepperConfig(StepSelector("single_module", step)).get_stepper(info)
    torch.save({"stepper": stepper.get_state()}, folder / "ace.tar")
    times = pd.date_range(start, periods=44, freq="6h")
    for file, own, count in (("ace-initial.nc", PROGNOSTICS, 1), ("ace-forcing.nc", FORCINGS, len(times))):
        fields = {name: about(mean, {"time": times[:count]} | space) for name, mean in own.items()}
        for name, field in fields.items():
            field.attrs["units"] = translate(name, 6 * HOUR).units
        xr.Dataset(fields).to_netcdf(folder / file)
    options = {"checkpoint": str(folder / "ace.tar"), "forcing": str(folder / "ace-forcing.nc")}
    return str(folder / "ace-initial.nc"), options
