"""GraphCast at its published sizes, with random weights. A cost is seconds per step times the matmul rate."""

import time

import numpy as np

from harness import Row, in_subprocess, matmul_rate
from wxlens.data import HOUR, level_name
from wxlens.modelling import Layout, Moments
from wxlens_graphcast import GraphCast

MAKERS, MAKERS_COST, MAKERS_GB = "DeepMind's code in float32, as measured on another machine", 4900, 4.0
LEVELS = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
VARIABLES = ("u10", "v10", "t2m", "msl", *(level_name(name, level) for name in "zqtuvw" for level in LEVELS), "tp6h")
SMALL = {"degrees": 1, "mesh_size": 5, "inputs": VARIABLES}
OPERATIONAL = {"degrees": 0.25, "mesh_size": 6, "inputs": VARIABLES[:-1]}


def prepared(degrees, mesh_size, inputs, latent_size=512, steps=16):
    """A frozen network with its graph built, and a random state."""
    import torch

    layout = Layout(
        lat=np.arange(-90, 90 + degrees, degrees),
        lon=np.arange(0, 360, degrees),
        time_step=6 * HOUR,
        inputs=inputs,
        outputs=VARIABLES,
        frames=2,
        statics=("orog", "lsm"),
        moments=dict.fromkeys((*VARIABLES, "orog", "lsm"), Moments()),
    )
    torch.manual_seed(0)
    network = GraphCast(latent_size=latent_size, mesh_size=mesh_size, steps=steps).create(layout).requires_grad_(False)
    points = len(network.graph.grid_node_features)
    return network, network.start(torch.randn(1, 2, len(inputs), points), torch.randn(2, points), np.array([0]))


def stepped(size, precision, repeats):
    """The seconds of each step from the same state, the matmul rate, and a sample of the forecast change."""
    import torch

    rate, (network, state), seconds = matmul_rate(), prepared(**size), []
    network.precision = getattr(torch, precision)
    for _ in range(repeats):
        began = time.perf_counter()
        outputs = network.step(state)[1]
        seconds.append(time.perf_counter() - began)
    change = outputs[0, : len(size["inputs"]), ::97] - state.frames[0, -1, :, ::97]
    return seconds, max(rate, matmul_rate()), change.numpy()


def has_bfloat16():
    import torch

    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def measure(scratch):
    # The first step also fills the tables of what does not depend on the weather.
    ((first, *later), rate, exact), peak = in_subprocess(stepped, SMALL, "float32", 3)
    work = f"GraphCast_small, float32: {min(later):.1f} s a step (the first {first:.1f} s) at {rate:.0f} GFLOP/s"
    yield Row(work, MAKERS, MAKERS_COST, min(later) * rate, MAKERS_COST / 2900, "GFLOP")
    yield Row("GraphCast_small, float32: peak memory", MAKERS, MAKERS_GB, peak, 1, "GB")

    if has_bfloat16():
        ((_, *later), rate, rounded), peak = in_subprocess(stepped, SMALL, "bfloat16", 3)
        error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
        work = f"GraphCast_small, bfloat16: {min(later):.1f} s a step, {peak:.1f} GB, {error:.1%} error in the change"
        yield Row(work, MAKERS, MAKERS_COST, min(later) * rate, MAKERS_COST / 1650, "GFLOP")

    ((seconds,), _, _), peak = in_subprocess(stepped, OPERATIONAL, "float32", 1)
    yield Row(f"GraphCast_operational, float32: peak memory of a step of {seconds:.0f} s", "Limit", 16, peak, 1, "GB")
