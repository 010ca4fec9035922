"""Reads /metrics, of a node with http.listener or of a Connect worker."""

from collections.abc import Mapping

from harness.connect import http_request
from harness.node import Node


def samples(address: str) -> dict[str, float]:
    """Each value, by its name and labels as the page has them."""
    reply = http_request(address, "GET", "/metrics")
    if reply.status != 200:
        raise RuntimeError(f"/metrics at {address} answered {reply.status}: {reply.body!r}")
    lines = (line.rpartition(" ") for line in reply.body.decode().splitlines() if line[0] != "#")
    return {series: float(value) for series, _, value in lines}


def total(page: Mapping[str, float], name: str, *labels: str) -> float:
    """The sum of a metric's series that have all those texts."""
    return sum(
        value
        for series, value in page.items()
        if series.split("{")[0] == name and all(label in series for label in labels)
    )


def metric(node: Node, name: str, *labels: str) -> float:
    """The total() that the node has now."""
    return total(samples(node.ready["http"]), name, *labels)
