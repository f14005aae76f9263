"""The ``spikescape`` command. Modules here import numpy and the solvers only when they run."""

import gc
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from spikescape.cli import commands
from spikescape.cli.running import new_app, run


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    # Imports and compilation make millions of objects, and collecting at every 700 takes seconds.
    gc.set_threshold(100_000, 50)
    app = new_app(
        "spikescape", "Theory and simulation of optimisation in spiked spherical spin glasses."
    )
    for module in iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        app.command(command, name=module.name.removesuffix("_command").replace("_", "-"))
    return run(app, arguments)
