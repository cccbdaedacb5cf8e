"""playrunner from Python. Each call runs the binary that came in the same wheel."""

from ._binary import Error, Json, binary
from ._job import Config, Runner, run, run_async
from ._procedure import Pending, Procedure, play
from ._reports import inspect, review

__all__ = [
    "Config",
    "Error",
    "Json",
    "Pending",
    "Procedure",
    "Runner",
    "binary",
    "inspect",
    "play",
    "review",
    "run",
    "run_async",
]
