"""Runs the benchmarks: each module here that has a `run(bench)`, or those that are named."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from benchmarks.chart import bar_chart
from benchmarks.harness import Bench


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench", description=__doc__)
    parser.add_argument("areas", nargs="*")
    parser.add_argument("--quick", action="store_true", help="small sizes, one run each")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the ratios in this file")
    options = parser.parse_args()
    ratios: list[tuple[str, float]] = []
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for area in options.areas or [name for name in modules if name != "__main__"]:
        if run := getattr(importlib.import_module(f"benchmarks.{area}"), "run", None):
            print(f"\n### {area}\n\n| Work | playrunner | Peer | Ratio |")
            print("|---|---|---|---|", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                run(Bench(Path(scratch), options.quick, ratios))
    if options.chart and ratios:
        options.chart.write_text(bar_chart(ratios))


main()
