"""The sample alert rules."""

import re
import subprocess

from harness.kafka import ROOT

RULES = ROOT / "config/alerts/klamm.yml"


def test_the_rules_are_valid_and_fire_when_they_should():
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    cases = ROOT / "tests/project/alerts_test.yml"
    subprocess.run(["promtool", "test", "rules", cases], check=True)


def test_the_rules_use_only_metrics_that_the_manual_has():
    manual = (ROOT / "docs/monitoring.md").read_text() + (ROOT / "docs/tiering.md").read_text()
    used = {name.removesuffix("_bucket") for name in re.findall(r"klamm_\w+", RULES.read_text())}
    assert used
    assert used <= set(re.findall(r"`(klamm_\w+)", manual))
