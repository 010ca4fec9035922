"""The benchmark runs from start to end. Its figures are not judged here."""

import json

import pytest

from harness.kafka import ROOT, run


@pytest.mark.full
@pytest.mark.klamm_only("it starts both brokers itself")
@pytest.mark.timeout(900)
def test_quick_run_gives_every_figure_and_leaves_no_data(tmp_path):
    output = run(ROOT / "bench/run", "--quick", "--json", "--data", tmp_path, timeout_s=900)
    rows = {row["name"]: row["figures"] for row in json.loads(output)["rows"]}
    with_bare_loop = {"small", "default", "zstd", "large", "wide", "fetch", "latency"}
    others = {"restart", "idle", "commit", "memory", "partitions", "placer", "assignor"}
    others |= {
        f"cluster-{name}" for name in ("small", "large", "latency", "memory", "kill", "roll")
    }
    others |= {"transaction", "connect-file", "connect-mirror"}
    for name in (
        "grouping-falling",
        "grouping-striped",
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
            if figure["name"] != "rate":
                assert figure["lead"] == figure["kafka"] / figure["klamm"]
            if figure["first"] is not None:
                assert figure["first"]["met"] == (figure["lead"] >= figure["first"]["target"])
    assert list(tmp_path.iterdir()) == []
