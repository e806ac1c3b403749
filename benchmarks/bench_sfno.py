"""FourCastNet V2 small at its published size, with random weights in the publisher's files."""

import time

import numpy as np
import torch

from harness import Row, in_subprocess, matmul_rate
from wxlens.modelling.network_stepper import NetworkStepper
from wxlens_sfno import Sfno

MAKERS, MAKERS_COST, MAKERS_GB = "Makers' code, as recorded", 5200, 5.8
MOST_COST, MOST_GB = 2300, 3.5
FIELDS, WIDTH, HIDDEN, BLOCKS, GRID = 73, 256, 512, 12, (721, 1440)


def write_checkpoint(folder):
    torch.manual_seed(0)
    weights = {"pos_embed": torch.randn(1, WIDTH, *GRID).mul_(0.02)}

    def pointwise(name, inputs, outputs, bias=True):
        weights[f"{name}.weight"] = torch.randn(outputs, inputs, 1, 1) / inputs**0.5
        weights.update({f"{name}.bias": 0.1 * torch.randn(outputs)} if bias else {})

    def mlp(name, inputs, hidden, outputs, last_bias=False):
        pointwise(f"{name}.fwd.0", inputs, hidden)
        pointwise(f"{name}.fwd.2", hidden, outputs, last_bias)

    mlp("encoder", FIELDS, WIDTH, WIDTH)
    mlp("decoder", WIDTH + FIELDS, WIDTH, FIELDS)
    spectral = {"w.0": (WIDTH, HIDDEN), "w.1": (HIDDEN, HIDDEN), "w.2": (HIDDEN, HIDDEN), "wout": (HIDDEN, WIDTH)}
    for at in range(BLOCKS):
        for norm in (f"blocks.{at}.norm0", f"blocks.{at}.norm1"):
            weights |= {f"{norm}.weight": torch.ones(WIDTH), f"{norm}.bias": torch.zeros(WIDTH)}
        for name, shape in spectral.items():
            weights[f"blocks.{at}.filter_layer.filter.{name}"] = torch.randn(*shape, 2) / (2 * shape[0]) ** 0.5
        if at < BLOCKS - 1:
            mlp(f"blocks.{at}.mlp", WIDTH, HIDDEN, WIDTH, last_bias=True)
        if 0 < at < BLOCKS - 1:
            pointwise(f"blocks.{at}.inner_skip", WIDTH, WIDTH)
    torch.save({"model_state": {f"module.{name}": each for name, each in weights.items()}}, folder / "weights.tar")
    np.save(folder / "global_means.npy", np.zeros((1, FIELDS, 1, 1)))
    np.save(folder / "global_stds.npy", np.ones((1, FIELDS, 1, 1)))
    return sum(each.numel() for each in weights.values())


def stepped(folder, precision):
    """The best of two steps in seconds, the matmul rate, and a sample of the first step's forecast."""
    rate, random = matmul_rate(), np.random.default_rng(0)
    stepper = NetworkStepper(Sfno(device="cpu", precision=precision).network(folder / "weights.tar"))
    state = stepper.start({name: random.standard_normal((1, stepper.grid.size), "f4") for name in stepper.inputs}, 0)
    seconds, samples = [], []
    for _ in range(2):
        began = time.perf_counter()
        state = stepper.advance(state)
        seconds.append(time.perf_counter() - began)
        samples.append(np.stack([stepper.output(state, name)[0, ::101].copy() for name in stepper.outputs]))
    return min(seconds), rate, samples[0]


def measure(scratch):
    parameters, _ = in_subprocess(write_checkpoint, scratch)
    (seconds, rate, exact), peak = in_subprocess(stepped, scratch, "float32")
    work = f"FourCastNet V2 small ({parameters / 1e6:.0f} M weights), float32"
    timing = f"{seconds:.1f} s a step at {rate:.0f} GFLOP/s"
    yield Row(f"{work}: {timing}", MAKERS, MAKERS_COST, seconds * rate, MAKERS_COST / MOST_COST, "GFLOP")
    yield Row(f"{work}: peak memory", MAKERS, MAKERS_GB, peak, MAKERS_GB / MOST_GB, "GB")

    if torch.cpu._is_avx512_bf16_supported():
        (seconds, rate, rounded), peak = in_subprocess(stepped, scratch, "bfloat16")
        error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
        work = f"FourCastNet V2 small, bfloat16: {seconds:.1f} s a step, {peak:.1f} GB, {error:.1%} error"
        yield Row(work, MAKERS, MAKERS_COST, seconds * rate, unit="GFLOP")
