"""Members of a share group race for one partition while each node in turn is ended.

Each member's choices follow from the seed; their interleaving does not.
"""

import concurrent.futures
import contextlib
import random
import threading

from harness.client import RefusedError, unique_name
from harness.errors import Code
from harness.modern_groups import (
    ACCEPT,
    GROUP,
    GROUP_SETTINGS,
    RELEASE,
    ShareGroup,
    ShareSession,
    deliveries,
)
from harness.wait import wait_until

MEMBERS = 4


class Race:
    def __init__(self, cluster, topic):
        self.cluster, self.topic = cluster, topic
        self.seen, self.accepted = set(), set()
        self.is_over = threading.Event()

    def work(self, member, rng):
        """A node that does not lead, or has gone, costs the member its session."""
        while not self.is_over.wait(0.02):
            with contextlib.suppress(OSError, RefusedError):
                session = ShareSession(member, self.topic, rng.choice(self.cluster.nodes))
                with session.client:
                    while not self.is_over.is_set() and self.take_turn(session, rng):
                        pass

    def take_turn(self, session, rng):
        finished = self.accepted.copy()
        fields = {"max_records": rng.randint(1, 30), "share_acquire_mode": rng.randrange(2)}
        counts = deliveries(session.fetch(max_wait_ms=200, **fields))
        assert not finished & counts.keys(), "a record came back after it was accepted"
        self.seen |= counts.keys()
        if not counts:
            return True
        if max(counts.values()) == 1 and rng.random() < 0.05:
            return False
        types = {o: RELEASE if n == 1 and rng.random() < 0.2 else ACCEPT for o, n in counts.items()}
        if session.acknowledge(*((o, o, kind) for o, kind in sorted(types.items()))) != Code.NONE:
            return False
        self.accepted |= {offset for offset, kind in types.items() if kind == ACCEPT}
        return True


def test_no_record_is_lost_and_none_comes_back_once_accepted(new_cluster):
    cluster = new_cluster(combined=3, settings=GROUP_SETTINGS).start()
    topic, name = cluster.create_topic(replicas=3), unique_name("group")
    group = ShareGroup(cluster.coordinator_of(name), name)
    settings = {
        "share.auto.offset.reset": "earliest",
        "share.delivery.count.limit": 10,
        # A member that is back before its old connection is missed keeps the locks it abandoned.
        "share.record.lock.duration.ms": 2000,
    }
    cluster.set_configs(GROUP, name, settings)
    members = [group.session(topic).member for _ in range(MEMBERS)]
    race = Race(cluster, topic)

    def wait_for(condition, what):
        wait_until(lambda: any(worker.done() for worker in workers) or condition(), what)

    with concurrent.futures.ThreadPoolExecutor(MEMBERS) as pool:
        workers = [pool.submit(race.work, m, random.Random(i)) for i, m in enumerate(members)]
        try:
            with cluster.load(topic) as load:
                for node, how in zip(cluster.nodes * 2, ["kill", "stop"] * 3, strict=True):
                    goal = len(race.accepted) + 50
                    wait_for(lambda goal=goal: len(race.accepted) >= goal, "records to be accepted")
                    getattr(node, how)()
                    cluster.heal()
            written = set(load.offsets[0]) - {None}
            wait_for(lambda: written <= race.seen, "every record to be delivered")
            group.move_to(cluster.coordinator_of(name))
            wait_for(lambda: group.progress(topic)[1] == 0, "the lag to be 0")
        finally:
            race.is_over.set()
        for worker in workers:
            worker.result()
