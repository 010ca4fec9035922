"""Times Klamm's balanced placer, and Kafka's striped one, on one large topic."""

import json
import subprocess
from pathlib import Path

from bench.load import PROGRAMS
from bench.rows import Round, Scale
from harness import kafka

_BROKERS, _RACKS, _PARTITIONS = 1000, 10, 100_000
_JVM_WARM_UP_FACTOR = 2


def measure(broker: str, scale: Scale) -> list[Round]:
    partitions = _PARTITIONS // scale.divisor
    if broker == "klamm":
        return [{"time_ms": _balanced_ms(partitions, seed)} for seed in range(scale.rounds)]
    rounds = _JVM_WARM_UP_FACTOR * scale.max_warm_up_rounds + scale.rounds
    program = Path(__file__).with_name("StripedPlacement.java")
    numbers = map(str, (_BROKERS, _RACKS, partitions, rounds))
    lines = kafka.run("java", "-cp", kafka.classpath(), program, *numbers).split()
    return [{"time_ms": float(line)} for line in lines[-scale.rounds :]]


def _balanced_ms(partitions: int, seed: int) -> float:
    options = {
        "placer": "BalancedReplicaPlacer",
        "brokers": _BROKERS,
        "racks": ",".join(f"rack-{index}" for index in range(_RACKS)),
        "topics": 1,
        "partitions": partitions,
        "seed": seed,
    }
    command = [str(PROGRAMS / "klamm"), "placement", "simulate", "--json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    (outcome,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert outcome["replicas"]["spread"] == outcome["leaders"]["spread"] == 0, "it is not even"
    return float(outcome["milliseconds"])
