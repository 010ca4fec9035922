"""Times each broker's uniform assignor on one large group."""

import subprocess
from pathlib import Path

from bench.load import PROGRAMS
from bench.rows import Round, Scale
from harness import kafka

_MEMBERS, _TOPICS, _PARTITIONS_A_TOPIC = 1000, 500, 100
_JVM_WARM_UP_FACTOR = 5


def measure(broker: str, scale: Scale) -> list[Round]:
    sizes = [str(size) for size in (_MEMBERS, _TOPICS, _PARTITIONS_A_TOPIC)]
    if broker == "klamm":
        command = [str(PROGRAMS / "bench_assign"), *sizes, str(scale.rounds)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        names = ("time_ms", "further_member_ms", "longest_step_on_loop_ms")
        return [
            dict(zip(names, map(float, line.split()), strict=True)) for line in output.splitlines()
        ]
    rounds = _JVM_WARM_UP_FACTOR * scale.max_warm_up_rounds + scale.rounds
    program = Path(__file__).with_name("UniformAssignment.java")
    lines = kafka.run("java", "-cp", kafka.classpath(), program, *sizes, str(rounds)).split()
    return [{"time_ms": float(line)} for line in lines[-scale.rounds :]]
