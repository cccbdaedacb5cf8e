"""Measures commands beside their peers, and prints the figures as a Markdown table."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import tools
from support.binary import BINARY, Playrunner

MIB = 1 << 20


@dataclass
class Sample:
    """One run: seconds by the clock, CPU seconds with children, and the largest process."""

    wall: float
    cpu: float
    mib: float
    stdout: bytes


class Bench:
    """What an area's `run(bench)` is given. With `quick`, sizes and repeats should be small."""

    def __init__(self, scratch: Path, quick: bool, ratios: list[tuple[str, float]]) -> None:
        self.scratch, self.quick, self.ratios, self.binary = scratch, quick, ratios, BINARY

    def directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def playrunner(self) -> Playrunner:
        """The binary, with a new home directory."""
        return Playrunner(self.directory())

    def once(
        self, command: Sequence[object], code: int | None = 0, weigh: bool = True, **options: object
    ) -> Sample:
        """Runs a command. `options` go to Popen. To `weigh` its memory adds about 2 ms."""
        # A child of Python starts out with Python's peak memory; a child of `time` does not.
        timer = tools.apt("time")
        with tempfile.NamedTemporaryFile() as peak, tempfile.TemporaryFile() as out:
            with tempfile.TemporaryFile() as err:
                words = [timer, "-q", "-f", "%M", "-o", peak.name] * weigh + [*map(str, command)]
                streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
                started = time.perf_counter()
                process = subprocess.Popen(words, **{**streams, **options})
                _, status, usage = os.wait4(process.pid, 0)
                wall = time.perf_counter() - started
                process.returncode = os.waitstatus_to_exitcode(status)
                err.seek(0)
                assert code in (None, process.returncode), err.read()[-2000:].decode()
            out.seek(0)
            mib = int(peak.read() or 0) * 1024 / MIB
            return Sample(wall, usage.ru_utime + usage.ru_stime, mib, out.read(MIB))

    def repeat(self, work: Callable[[], Sample], runs: int = 5) -> list[Sample]:
        return [work() for _ in range(1 if self.quick else runs)]

    def figure(self, name: str, values: Sequence[float], unit: str) -> None:
        """Prints a figure that has no peer."""
        print(f"| {name} | {spread(values, unit)} | | |", flush=True)

    def ratio(self, name: str, ours: Sequence[float], peer: Sequence[float], unit: str) -> None:
        """Prints our figure, the peer's, and how many times larger the peer's is."""
        middle = statistics.median(peer) / statistics.median(ours)
        low, high = min(peer) / max(ours), max(peer) / min(ours)
        times = f"{short(middle)}× ({short(low)}–{short(high)})"
        self.ratios.append((name, middle))
        cells = [name, spread(ours, unit), spread(peer, unit), times]
        print(f"| {' | '.join(cells)} |", flush=True)

    def growth(self, name: str, small: Sequence[Sample], large: Sequence[Sample]) -> None:
        """Prints what the work `name` takes, beside a tenth of it."""
        usual = statistics.median(sample.wall for sample in small)
        self.figure(f"{name}: time", [sample.wall for sample in large], "s")
        self.figure("…over that of a tenth", [s.wall / usual for s in large], "times")
        self.figure("…largest process", [sample.mib for sample in large], "MiB")


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], unit: str) -> str:
    middle = f"{short(statistics.median(values))} {unit}".strip()
    return middle if len(values) == 1 else f"{middle} ({short(min(values))}–{short(max(values))})"
