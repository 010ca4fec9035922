"""Puts a cluster of real processes through faults, under load, and checks what its clients saw.

Each round has one fault, sometimes two, and then a heal, after which every replica must catch up
and every partition must be written and read again. At the end no acknowledged record may be lost,
duplicated or out of order, each transaction must be whole or absent, as its producer was told, and
replicas must be the same. docs/testing.md says more.

A seed repeats the faults and their lengths, but not the timing of processes. After a failure the
nodes' data and logs are kept.
"""

import argparse
import logging
import secrets
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.client import RefusedError
from harness.kafka import ROOT
from harness.node import NodeError, Program
from soak.faults import FAULTS
from soak.network import MAX_NODES, NetworkError
from soak.run import Plan, soak

# Without the second, its sockets are IPv6's, which the fault `reset` does not find.
_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true"


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least} and {most}")
        return int(text)

    return number


def _faults(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in FAULTS]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is none of {', '.join(FAULTS)}")
    return names


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/soak",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--rounds", type=_between(1, 10_000), default=200, metavar="N", help="(default: 200)")
    add("--seed", type=int, default=secrets.randbelow(10**6), metavar="N", help="(default: any)")
    add(
        "--faults",
        type=_faults,
        default=list(FAULTS),
        metavar="A,B",
        help=f"some of: {', '.join(FAULTS)} (default: all)",
    )
    add(
        "--brokers",
        type=_between(3, MAX_NODES),
        default=6,
        metavar="N",
        help="in three racks; the first three are also the voters (default: 6)",
    )
    add(
        "--timeout-ms",
        type=_between(200, 20_000),
        metavar="N",
        help="after which nodes give up on a silent one (default: 1000; for Kafka, 4000)",
    )
    add(
        "--data",
        type=Path,
        default=Path(tempfile.gettempdir()),
        metavar="DIR",
        help="where to make the run's folder (default: %(default)s)",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--klamm",
        type=Path,
        default=ROOT / "build/release/klamm",
        metavar="PATH",
        help="the program to test (default: build/release/klamm)",
    )
    which.add_argument("--kafka", action="store_true", help="test Apache Kafka instead")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"--data {arguments.data} is not a folder")
    if not arguments.kafka and not arguments.klamm.is_file():
        parser.error(f"--klamm {arguments.klamm} is not a file")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="soak-", dir=arguments.data.resolve()))
    logging.basicConfig(filename=folder / "clients.log", format="%(asctime)s %(name)s %(message)s")
    kafka = Program(None, jvm_options=_JVM_OPTIONS)
    plan = Plan(
        kafka if arguments.kafka else Program(arguments.klamm.resolve()),
        folder,
        arguments.seed,
        arguments.rounds,
        arguments.brokers,
        arguments.faults,
        arguments.timeout_ms or (4000 if arguments.kafka else 1000),
    )
    print(f"seed {plan.seed}, in {folder}", flush=True)
    try:
        problems = soak(plan)
    except (AssertionError, NetworkError, NodeError, OSError, RefusedError) as error:
        problems = [f"{type(error).__name__}: {error}"]
    except KeyboardInterrupt:
        problems = ["interrupted"]
    if problems:
        sys.exit("\n".join([*problems, f"scripts/soak: seed {plan.seed} failed; see {folder}"]))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
