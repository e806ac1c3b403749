"""Running the ONNX files."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from wxlens.data import HOUR, InputError, RegularGrid, Values, level_name

_QUANTITIES, _SURFACE = "zqtuv", ("msl", "u10", "v10", "t2m")
_LEVELS = (1000, 925, 850, 700, 600, 500, 400, 300, 250, 200, 150, 100, 50)
VARIABLES = (*(level_name(quantity, level) for quantity in _QUANTITIES for level in _LEVELS), *_SURFACE)
_INPUTS = {"input": (len(_QUANTITIES), len(_LEVELS)), "input_surface": (len(_SURFACE),)}
_PUBLISHED_SHAPE = (721, 1440)

_ONE_AT_A_TIME = threading.RLock()
"""A step takes every core, and many gigabytes."""

Fields = tuple[Values, ...]
"""The upper air's and the surface's, as a graph takes them."""


def file_of(stem: Path, hours: int) -> Path:
    return Path(f"{stem}{hours}.onnx")


def as_fields(rows: list[Values], shape: tuple[int, ...]) -> Fields:
    """From the points of each of `VARIABLES`."""
    parts = np.split(np.array(rows, np.float32), [-len(_SURFACE)])
    return tuple(part.reshape(*axes, *shape) for part, axes in zip(parts, _INPUTS.values(), strict=True))


def variable_of(fields: Fields, variable: str) -> Values:
    """`[1, point]`."""
    part, names = (fields[1], _SURFACE) if variable in _SURFACE else (fields[0], VARIABLES[: -len(_SURFACE)])
    row: Values = part.reshape(len(names), 1, -1)[names.index(variable)].copy()
    return row


class Graphs:
    """The files of one model by their step in seconds. Each is loaded when it is first needed."""

    def __init__(self, stem: Path, device: str) -> None:
        self._stem, self._device = stem, device
        self._sessions: dict[int, Any] = {}
        self._shape: tuple[int, ...] = ()

    def grid(self, step: int) -> RegularGrid:
        self._session(step)
        rows, columns = self._shape
        return RegularGrid(np.linspace(90, -90, rows), np.linspace(0, 360, columns, endpoint=False))

    def run(self, step: int, fields: Fields) -> Fields:
        with _ONE_AT_A_TIME:
            after = tuple(self._session(step).run(None, dict(zip(_INPUTS, fields, strict=True))))
        if [part.shape for part in after] != [part.shape for part in fields]:
            raise self._foreign(step, "its outputs are not shaped as its inputs are")
        return after

    def _path(self, step: int) -> Path:
        return file_of(self._stem, step // HOUR)

    def _session(self, step: int) -> Any:
        with _ONE_AT_A_TIME:
            if step not in self._sessions:
                if not self._path(step).is_file():
                    raise InputError(
                        f"These leads take steps of {step // HOUR} h, but {self._path(step)} is missing. Get it from "
                        "github.com/198808xc/Pangu-Weather, or name the hours of the files that you have as `steps`."
                    )
                session = _open(self._path(step), self._device)
                self._shape = self._checked_shape(step, {each.name: each.shape for each in session.get_inputs()})
                self._sessions[step] = session
            return self._sessions[step]

    def _checked_shape(self, step: int, inputs: dict[str, list[int | str | None]]) -> tuple[int, ...]:
        def sizes(stated: list[int | str | None], usual: tuple[int, ...]) -> tuple[int, ...]:
            """A graph may leave sizes open."""
            return tuple(size if isinstance(size, int) else own for size, own in zip(stated, usual, strict=False))

        shape = self._shape or sizes(inputs.get("input", [])[-2:], _PUBLISHED_SHAPE)
        wanted = {name: (*axes, *shape) for name, axes in _INPUTS.items()}
        if inputs.keys() != wanted.keys() or any(
            len(inputs[name]) != len(own) or sizes(inputs[name], own) != own for name, own in wanted.items()
        ):
            raise self._foreign(step, f"its inputs are {inputs}, not {wanted}")
        return shape

    def _foreign(self, step: int, reason: str) -> InputError:
        return InputError(f"{self._path(step)} does not fit Pangu-Weather: {reason}. Use the published files.")


def _open(path: Path, device: str) -> Any:
    # onnxruntime reports to Microsoft unless it finds this as it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    onnxruntime.disable_telemetry_events()
    cuda = ["CUDAExecutionProvider"] * (device != "cpu")
    providers = [name for name in (*cuda, "CPUExecutionProvider") if name in onnxruntime.get_available_providers()]
    options = onnxruntime.SessionOptions()
    # With these, each session would hold on to a whole step's working memory.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    try:
        session = onnxruntime.InferenceSession(path, options, providers)
    except (errors.InvalidProtobuf, errors.InvalidGraph, errors.InvalidArgument, errors.Fail) as error:
        raise InputError(f"{path} is damaged, cut short or not an ONNX model. Fetch it again. ({error})") from None
    if device == "cuda" and cuda[0] not in session.get_providers():
        raise InputError(
            "`device: cuda` cannot be met: onnxruntime finds no CUDA device. Install onnxruntime-gpu in its place, or "
            "leave the option out to use the CPU."
        )
    return session
