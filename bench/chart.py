"""The leads that have a goal, as a bar chart in SVG."""

import math
from collections.abc import Mapping
from html import escape
from typing import Any

_LABELS_WIDTH, _BARS_WIDTH, _MARGIN = 560, 360, 56
_LINE, _TOP = 22, 56
_LOWEST, _HIGHEST = 0.5, 500
_TICKS = (0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)
_STYLE = """
text { font: 12px sans-serif; fill: #222 }
.page { fill: #fff } .grid { stroke: #ddd } .even, .goal { stroke: #222 } .goal { stroke-width: 2 }
.met { fill: #2b7bba } .missed { fill: #e08a1e }
@media (prefers-color-scheme: dark) {
  text { fill: #ddd } .page { fill: #111 } .grid { stroke: #333 } .even, .goal { stroke: #ddd }
}
"""


def _x(lead: float) -> float:
    share = math.log(min(max(lead, _LOWEST), _HIGHEST) / _LOWEST, _HIGHEST / _LOWEST)
    return round(_LABELS_WIDTH + share * _BARS_WIDTH, 1)


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(words)}</text>'


def _upright(kind: str, x: float, top: float, bottom: float) -> str:
    return f'<path class="{kind}" d="M{x:g} {top:g}V{bottom:g}"/>'


def _bar(top: int, title: str, figure: Mapping[str, Any]) -> list[str]:
    lead, goal = figure["lead"], figure["goal"]
    left, right = sorted((_x(1), _x(lead)))
    kind = "met" if goal["met"] else "missed"
    return [
        _text(_LABELS_WIDTH - 8, top + 15, f"{title} ({figure['unit']})", "end"),
        f'<rect class="{kind}" x="{left:g}" y="{top + 4}" width="{right - left:.1f}" height="14"/>',
        _upright("goal", _x(goal["target"]), top + 2, top + 20),
        _text(max(right, _x(goal["target"])) + 6, top + 15, f"{lead:.3g}"),
    ]


def svg(summary: Mapping[str, Any]) -> str:
    figures = [
        (row["title"], figure)
        for row in summary["rows"]
        for figure in row["figures"]
        if figure["goal"] and figure["lead"]
    ]
    width, bottom = _LABELS_WIDTH + _BARS_WIDTH + _MARGIN, _TOP + _LINE * len(figures)
    caption = "Kafka's cost divided by Klamm's. A mark is the goal, and an orange bar falls short."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" role="img">',
        f"<title>{escape(caption)}</title><style>{_STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        _text(width - 12, 20, caption, "end"),
    ]
    for tick in _TICKS:
        parts.append(_text(_x(tick), _TOP - 8, f"{tick:g}", "middle"))
        parts.append(_upright("even" if tick == 1 else "grid", _x(tick), _TOP - 2, bottom))
    for index, (title, figure) in enumerate(figures):
        parts += _bar(_TOP + _LINE * index, title, figure)
    return "\n".join([*parts, "</svg>", ""])
