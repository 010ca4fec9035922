"""Apache Kafka's tools, class path and message definitions, by way of scripts/kafka."""

import functools
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "scripts" / "kafka"


def run(*command: str | Path, stdin: str = "", timeout_s: float = 240) -> str:
    """Runs any program and returns its stdout. A failure shows both of its streams."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=timeout_s)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise RuntimeError(f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def tool(name: str, *args: str | Path, stdin: str = "") -> str:
    """Runs a tool, such as "topics" or "dump-log", and returns its stdout."""
    return run(SCRIPT, name, *args, stdin=stdin)


@functools.cache
def classpath() -> str:
    return tool("classpath").strip()


@functools.cache
def definitions() -> Path:
    """The folder that holds common/message/*.json and common/metadata/*.json."""
    return Path(tool("definitions").strip())
