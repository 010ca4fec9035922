"""The commands in the README, as they stand there."""

import os
import re

from harness.kafka import ROOT

# Those that run until Ctrl-C, and what each says once it serves.
SERVERS = {
    "scripts/run": "the console is at",
    "build/release/klamm connect": "serves its REST API",
    "build/release/klamm dev": "Ctrl-C",
}
# These take minutes, or run this test. test_install.py runs the first.
ONLY_FOUND = ("scripts/package", "scripts/test", "scripts/soak", "scripts/fuzz", "bench/run")


def commands():
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    return [line.partition(" #")[0].strip() for block in blocks for line in block.splitlines()]


def test_every_command_of_the_readme_works_in_its_order(newcomer):
    for name in ("scripts", "build", "config"):
        (newcomer.home / name).symlink_to(ROOT / name)
    outputs = {}
    for command in commands():
        pattern = next((text for name, text in SERVERS.items() if command.startswith(name)), None)
        if command.startswith(ONLY_FOUND):
            assert os.access(ROOT / command.split()[0], os.X_OK)
        elif pattern:
            if command.startswith("scripts/run"):  # These are alternatives.
                newcomer.servers.close()
            newcomer.serve(command, pattern)
        else:
            outputs[" ".join(command.split()[:3])] = newcomer.run(command)
    assert outputs["build/release/klamm consume orders"] == "hello\n"
    assert 'value="hello"' in outputs["build/release/klamm log dump"]
