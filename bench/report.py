"""The results, as JSON and as a table."""

import contextlib
import math
import os
import platform
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.rows import FULL, Figure, Round, Row, Scale

BROKERS = ("kafka", "klamm", "bare")

# By broker.
Rounds = Mapping[str, Sequence[Round]]


def _target(target: float | None, lead: float | None) -> dict[str, Any] | None:
    if target is None:
        return None
    return {"target": target, "met": None if lead is None else lead >= target}


def _figure(figure: Figure, rounds: Rounds) -> dict[str, Any]:
    values = {}
    for name, each in rounds.items():
        with contextlib.suppress(KeyError):  # Only Klamm tells of its locks and loops.
            values[name] = statistics.median(map(figure.of_round, each))
    lead = None
    if values.get("kafka") and values.get("klamm"):
        ratio = values["kafka"] / values["klamm"]
        lead = 1 / ratio if figure.is_rate else ratio
    return {
        "name": figure.name,
        "unit": figure.unit,
        **{name: values.get(name) for name in BROKERS},
        "lead": lead,
        "first": _target(figure.first, lead),
        "goal": _target(figure.goal, lead),
    }


def summarize(results: Mapping[Row, Rounds], scale: Scale) -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "quick": scale != FULL,
        "machine": {
            "cpu": model[1] if model else platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "kernel": platform.release(),
        },
        "rows": [
            {
                "name": row.name,
                "title": row.title.format(partition_count=scale.topics * scale.partitions_a_topic),
                "figures": [_figure(figure, rounds) for figure in row.figures],
                "rounds": rounds,
            }
            for row, rounds in results.items()
            if rounds
        ],
    }


def _number(value: float | None) -> str:
    """To three significant digits or more."""
    if not value:
        return "" if value is None else "0"
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def _verdict(target: Mapping[str, Any] | None) -> str:
    if target is None:
        return ""
    words = {None: "", True: " met", False: " missed"}
    return f"{target['target']:g}{words[target['met']]}"


def table(summary: Mapping[str, Any]) -> str:
    """In Markdown, padded to read well in a terminal too."""
    lines = [["Workload", "Figure", "Kafka", "Klamm", "Bare loop", "Lead", "First", "Goal"]]
    for row in summary["rows"]:
        for index, figure in enumerate(row["figures"]):
            lines.append(
                [
                    "" if index else row["title"],
                    figure["unit"],
                    *(_number(figure[name]) for name in (*BROKERS, "lead")),
                    _verdict(figure["first"]),
                    _verdict(figure["goal"]),
                ]
            )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    text = ""
    for line in lines:
        cells = (
            cell.rjust(width) if 2 <= index <= 5 else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        text += f"| {' | '.join(cells)} |\n"
    text += "\n{cores} cores of {cpu}, Linux {kernel}. ".format_map(summary["machine"])
    text += "The lead is how many times better Klamm does than Kafka."
    if summary["quick"]:
        text += "\nThis was a quick run: the rounds were too short for the figures to be of use."
    return text
