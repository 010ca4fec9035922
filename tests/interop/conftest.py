"""Clients that have to be built."""

from pathlib import Path

import pytest

from harness import kafka


@pytest.fixture(scope="session")
def franz_go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "franz-go"
    source = Path(__file__).parent / "franz-go"
    kafka.run("go", "build", "-C", source, "-buildvcs=false", "-o", program, ".")
    return program
