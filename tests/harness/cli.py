"""Runs Klamm's client commands against a broker of either kind."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.node import DIE_WITH_PARENT
from harness.wait import PATIENCE_S


def properties(values: dict[str, object]) -> list[str]:
    return [f"--command-property={key}={value}" for key, value in values.items()]


class Cli:
    """Each method takes the words after `klamm`, and adds the broker's address."""

    def __init__(self, program: Path, address: str) -> None:
        self.program = program
        self.address = address

    def command(self, *words: object) -> list[str]:
        return [*DIE_WITH_PARENT, str(self.program), *map(str, words), "-b", self.address]

    def run(
        self, *words: object, stdin: bytes = b"", status: int = 0
    ) -> subprocess.CompletedProcess[bytes]:
        done = subprocess.run(self.command(*words), input=stdin, capture_output=True, timeout=120)
        if done.returncode != status or b"Sanitizer" in done.stderr:
            said = (done.stdout[-4000:] + done.stderr).decode(errors="replace")
            raise AssertionError(f"status {done.returncode}, not {status}: {said}")
        return done

    def lines(self, *words: object) -> list[bytes]:
        return self.run(*words).stdout.splitlines()

    def json(self, *words: object, stdin: bytes = b"") -> Any:
        return json.loads(self.run(*words, "--json", stdin=stdin).stdout)

    def error(self, *words: object, stdin: bytes = b"", status: int = 1) -> str:
        """The message of a command that must fail."""
        return self.run(*words, stdin=stdin, status=status).stderr.decode()

    @contextlib.contextmanager
    def start(self, *words: object) -> Iterator[subprocess.Popen[bytes]]:
        """A running command with unbuffered pipes, which the test must bring to a clean end."""
        pipe = subprocess.PIPE
        with subprocess.Popen(self.command(*words), bufsize=0, stdin=pipe, stdout=pipe) as process:
            try:
                yield process
                if (status := process.wait(PATIENCE_S)) != 0:
                    raise AssertionError(f"{words} exited with {status}")
            finally:
                process.kill()


class LocalCli(Cli):
    """For the commands that work on files, and take no address."""

    def __init__(self, program: Path, environment: Mapping[str, str] | None = None) -> None:
        super().__init__(program, "")
        self.variables = [f"{name}={value}" for name, value in (environment or {}).items()]

    def command(self, *words: object) -> list[str]:
        unset = [f"--unset={name}" for name in os.environ if name.startswith("KAFKA_")]
        return [*DIE_WITH_PARENT, "env", *unset, *self.variables, *map(str, (self.program, *words))]
