"""Measure coilscan on this machine, beside its peers. Run it while the machine is otherwise quiet.

  coilscan bench                                   every speed target, in about five minutes
  coilscan bench latency --rates 150,5000 --plot latency.png
  coilscan bench --duration 600 --config line.toml --budget p99=5,max=50

With --duration or --budget it is an acceptance test of your own line, and exits with 1 if that fails.
"""

import argparse
import dataclasses
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from coilscan.stream.config import Config, option
from coilscan.stream.errors import InputError
from coilscan.stream.line.options import Printing

if TYPE_CHECKING:
    from coilscan.stream.bench.distribution import Latencies
    from coilscan.stream.bench.rows import Row

DEFAULT_PARTS = ("latency", "throughput", "scanners", "kernels", "first_run")
PARTS = (*DEFAULT_PARTS, "quality", "tuning", "reading", "recording", "database", "whatif", "soak")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BenchOptions:
    """Benchmark"""

    rates: tuple[float, ...] = option(
        (), "scans a second (default: 1000, and 150 too when latency runs alone)"
    )
    widths: tuple[int, ...] = option((), "pixels in a scan (default: 130,1024)")
    transports: tuple[Literal["ipc", "tcp"], ...] = option((), "links between the nodes (default: both)")
    turn: float | None = option(
        None, "seconds in each of five turns (default: 0.4, and 1 when latency runs alone)"
    )
    scanners: int = option(64, "scanners: how many to run at once")
    hold: float | None = option(None, "seconds to hold a load (default: 5 in throughput, 60 in scanners)")
    before: Path | None = option(None, "first_run: the Python of another installation, to compare with")
    plot: Path | None = option(None, "a .png, .svg or .pdf file for the percentile plot")
    seed: int = option(51_869, "quality: seed of the coils; the picker was not developed on the default")
    coils: int | None = option(
        None, "quality: coils for each figure; soak, database, whatif: coils (default: as in the target)"
    )
    duration: float | None = option(
        None, "seconds for which to run your own line (default with --budget: 10)"
    )
    feed: str = option("sim", "the SOURCE of that line")
    budget: tuple[str, ...] = option((), "the most latency in ms, as p99=5,max=50; a bare number is a p99")

    def __post_init__(self) -> None:
        for key in ("rates", "widths", "turn", "scanners", "hold", "coils", "duration"):
            given = getattr(self, key)
            for value in given if isinstance(given, tuple) else [given]:
                if value is not None and not 0 < value < math.inf:
                    raise ValueError(f"{key} must be above 0, not {value}")
        if self.plot and (self.plot.suffix not in (".png", ".svg", ".pdf") or not self.plot.parent.is_dir()):
            raise ValueError(f"plot: {self.plot} must be a .png, .svg or .pdf file in a folder that exists")
        if self.before and not self.before.is_file():
            raise ValueError(f"before: {self.before} is not a file")
        self.budget_ms()

    def budget_ms(self) -> dict[str, float]:
        most = {}
        for item in self.budget:
            name, _, text = item.removesuffix("ms").rpartition("=")
            if (
                name not in ("", "p50", "p99", "p99.9", "max")
                or not text.replace(".", "", 1).isdecimal()
                or not float(text)
            ):
                raise ValueError(f"budget takes milliseconds, as in p99=5,max=50, not {item!r}")
            most[name or "p99"] = float(text)
        return most


GROUPS = (Printing, BenchOptions)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parts", nargs="*", default=[], metavar="[PART...]", help=", ".join(PARTS))


def main(args: argparse.Namespace, config: Config) -> int:
    from coilscan.stream.bench.results import Results

    options = config.get(BenchOptions)
    if unknown := [part for part in args.parts if part not in PARTS]:
        raise InputError(f"no benchmark is called {unknown[0]!r}: choose from {', '.join(PARTS)}")
    parts = args.parts or DEFAULT_PARTS
    if options.duration or options.budget:
        if set(args.parts) - {"latency"}:
            raise InputError(
                "--duration and --budget test the latency of your own line, and go with no other part"
            )
        parts = ["acceptance"]
    if options.plot and not {"latency", "acceptance"} & set(parts):
        raise InputError("--plot needs the latency benchmark")
    results = Results(config.get(Printing).json)
    failed = False
    for part in parts:
        met = results.show(part, _measure(part, options, config, alone=len(parts) == 1))
        failed = failed or (not met and part in ("acceptance", "soak"))
    if options.plot:
        results.plot(options.plot)
    return int(failed)


def _measure(part: str, options: BenchOptions, config: Config, alone: bool) -> "Iterable[Row | Latencies]":
    import importlib

    measure = importlib.import_module(f"coilscan.stream.bench.{part}").measure
    transports = options.transports or ("ipc", "tcp")
    own_line: list[object] = ["--config", config.path] if config.path else []
    for flag, values in (
        ("--rate", options.rates),
        ("--width", options.widths),
        ("--transport", options.transports),
    ):
        own_line += [flag, values[0]] if values else []
    rates = options.rates or ((1000, 150) if alone else (1000,))
    quality = {"seed": options.seed, "coils": options.coils}
    calls = {
        "latency": lambda: measure(
            transports,
            list(itertools.product(rates, options.widths or (130, 1024))),
            options.turn or (1 if alone else 0.4),
        ),
        "throughput": lambda: measure(transports[0], options.hold or 5),
        "scanners": lambda: measure(transports[0], options.scanners, options.hold or 60),
        "first_run": lambda: measure(options.before),
        "quality": lambda: measure(**{key: value for key, value in quality.items() if value is not None}),
        "database": lambda: measure(options.coils) if options.coils else measure(),
        "whatif": lambda: measure(options.coils) if options.coils else measure(),
        "soak": lambda: measure(options.coils or 2000, own_line, config),
        "acceptance": lambda: measure(
            options.feed, own_line, options.duration or 10, options.budget_ms(), config
        ),
    }
    rows: Iterable[Row | Latencies] = calls.get(part, measure)()
    return rows
