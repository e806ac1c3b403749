"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import gc
import warnings

from wxlens.cli.commands import app


def main() -> None:
    # The file and line of a warning mean nothing to someone in a terminal.
    warnings.formatwarning = lambda message, *where, **more: f"Warning: {message}\n"
    # Full collections walk through all that has been imported, and would take a tenth of a small command's time.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    try:
        app(prog_name="wxlens")
    finally:
        # Spares the interpreter its last sweeps over all that was imported.
        gc.freeze()


__all__ = ["app", "main"]
