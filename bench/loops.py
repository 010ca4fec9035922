"""The rows with four event loops, in which Klamm also tells of their waits and long turns."""

from collections.abc import Iterator

from bench.nodes import load_node, own_node
from bench.rows import Plan, Round, Row
from harness.metrics import samples, total
from harness.node import Node, Program, Settings

_LOOPS = 4


def _counts(node: Node) -> tuple[float, ...]:
    page = samples(node.ready["http"])

    def of_loops(name: str, *labels: str) -> float:
        return sum(total(page, name, f'loop="{loop}"', *labels) for loop in range(_LOOPS))

    return (
        total(page, "klamm_partition_lock_wait_seconds_sum", 'waiter="loop"'),
        of_loops("klamm_loop_busy_seconds_total"),
        of_loops("klamm_loop_turn_seconds_bucket", 'le="0.01"'),
        of_loops("klamm_loop_turn_seconds_count"),
    )


def measure(program: Program, plan: Plan) -> Iterator[tuple[Row, list[Round]]]:
    settings: Settings = {"num.network.threads": _LOOPS, "http.listener": "127.0.0.1:0"}
    with own_node(program, plan, settings) as node:
        node.start()
        for row in plan.rows:
            assert row.load is not None
            before = _counts(node) if node.is_klamm else ()
            rounds = load_node(node, row.load, plan)
            if node.is_klamm:
                waited_s, busy_s, short, turns = (
                    now - then for now, then in zip(_counts(node), before, strict=True)
                )
                shares = {
                    "lock_wait_share": 100 * waited_s / busy_s,
                    "long_turn_share": 100 * (turns - short) / turns,
                }
                rounds = [{**played, **shares} for played in rounds]
            yield row, rounds
