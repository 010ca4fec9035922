"""The benchmark runs from start to end. Its figures are not judged here."""

import json
import xml.etree.ElementTree as ET

import pytest

from harness.kafka import ROOT, run


@pytest.mark.full
@pytest.mark.klamm_only("it starts both brokers itself")
@pytest.mark.timeout(900)
def test_quick_run_gives_every_figure_and_leaves_no_data(tmp_path):
    data, chart = tmp_path / "data", tmp_path / "chart.svg"
    data.mkdir()
    options = ["--quick", "--json", "--data", data, "--chart", chart]
    output = run(ROOT / "bench/run", *options, timeout_s=900)
    rows = {row["name"]: row["figures"] for row in json.loads(output)["rows"]}
    with_bare_loop = {"small", "default", "zstd", "large", "wide", "fetch", "latency"}
    others = {"restart", "idle", "commit", "memory", "partitions", "placer", "assignor"}
    others |= {
        f"cluster-{name}" for name in ("small", "large", "latency", "memory", "kill", "roll")
    }
    others |= {"transaction", "connect-file", "connect-mirror", "consumer-group", "share-group"}
    others |= {"tls-small", "tls-default", "tls-fetch", "loops-small", "loops-shared"}
    others |= {"tools", "growth-connections", "cold"}
    for name in ("loops-small", "loops-shared"):
        for _ in ("lock_wait_share", "long_turn_share"):
            figure = rows[name].pop()
            assert figure["kafka"] is None and 0 <= figure["klamm"] <= 100
    for name in (
        "grouping-falling",
        "grouping-striped",
        "growth-partitions",
        "tier-read",
        "tier-upload",
        "tier-catalog",
    ):
        assert all(figure["kafka"] is None and figure["klamm"] > 0 for figure in rows.pop(name))
    assert set(rows) == with_bare_loop | others
    for name, figures in rows.items():
        for figure in figures:
            assert figure["kafka"] > 0 and figure["klamm"] > 0
            assert (figure["bare"] is not None) == (name in with_bare_loop)
            if figure["name"] not in ("rate", "read_mb"):
                assert figure["lead"] == figure["kafka"] / figure["klamm"]
            if figure["first"] is not None:
                assert figure["first"]["met"] == (figure["lead"] >= figure["first"]["target"])
    bars = [each for each in ET.parse(chart).iter() if each.get("class") in ("met", "missed")]
    assert len(bars) == sum(bool(figure["goal"]) for each in rows.values() for figure in each)
    assert list(data.iterdir()) == []
