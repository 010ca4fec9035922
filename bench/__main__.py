"""Measures Klamm, Apache Kafka and a bare loop, one after another, on loopback.

docs/performance.md gives the method. All that is written is read back and compared.

Run it on a quiet machine. Progress goes to standard error.
"""

import argparse
import json
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import chart, report
from bench.load import LoadError
from bench.measure import measure
from bench.rows import FULL, QUICK, ROWS, Plan, Round, Row
from harness.client import RefusedError
from harness.kafka import ROOT
from harness.node import NodeError
from harness.wait import now_ms

# The largest row writes 0.9 GB a round, and each row's data is deleted before the next.
NEEDED_BYTES = 15 * 10**9


def _some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",")]
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is none of {', '.join(known)}")
        return [name for name in known if name in names]

    return parse


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for option, known in (("--rows", [row.name for row in ROWS]), ("--brokers", report.BROKERS)):
        parser.add_argument(
            option,
            type=_some_of(known),
            default=known,
            metavar="A,B",
            help=f"some of: {', '.join(known)} (default: all)",
        )
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT / "build",
        metavar="DIR",
        help="where to make a temporary folder; it needs 15 GB (default: build)",
    )
    parser.add_argument("--quick", action="store_true", help="only check that everything works")
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and the table on standard error"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the leads there, as SVG")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"--data {arguments.data} is not a folder")
    return arguments


def _measure_all(brokers: Sequence[str], plan: Plan) -> dict[Row, dict[str, list[Round]]]:
    results: dict[Row, dict[str, list[Round]]] = {row: {} for row in plan.rows}
    start = time.monotonic()
    for broker in brokers:
        try:
            for row, rounds in measure(broker, plan):
                results[row][broker] = rounds
                print(f"{time.monotonic() - start:4.0f} s  {broker}: {row.name}", file=sys.stderr)
        except (AssertionError, LoadError, NodeError, RefusedError, OSError) as error:
            sys.exit(f"bench/run: {broker} failed: {error}")
    return results


def main() -> None:
    arguments = _parse_arguments()
    scale = QUICK if arguments.quick else FULL
    needed, free = NEEDED_BYTES // scale.divisor, shutil.disk_usage(arguments.data).free
    if free < needed:
        sys.exit(
            f"bench/run: {arguments.data} has {free / 1e9:.1f} GB free but {needed / 1e9:.1f} GB "
            "are needed; name another folder with --data"
        )
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the data is removed.

    rows = [row for row in ROWS if row.name in arguments.rows]
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.data.resolve()) as folder:
        results = _measure_all(arguments.brokers, Plan(rows, scale, Path(folder), now_ms()))
    summary = report.summarize(results, scale)
    print(report.table(summary), file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(summary, indent=2))
    if arguments.chart:
        arguments.chart.write_text(chart.svg(summary))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("bench/run: interrupted")
