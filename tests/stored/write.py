"""Writes the archive of this release.

PYTHONPATH=tests build/venv/bin/python -m stored.write build/release/klamm
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from harness import batches, kafka, tier
from harness.acls import Kind, Op, allow, deny, grant
from harness.batches import Record
from harness.cli import Cli
from harness.client import Client, RefusedError, Topic, succeeded
from harness.groups import Group
from harness.modern_groups import ACCEPT, ConsumerGroup, ShareGroup
from harness.node import Node, Program
from harness.transactions import Producer
from harness.wait import wait_until
from stored import FIRST_MS, FOLDER, stored_node


def require(code: int) -> None:
    if code:
        raise RefusedError(f"error {code}")


def write_topics(client: Client) -> Topic:
    orders = client.create_topic({"index.interval.bytes": 1}, partitions=2, name="orders")
    for n, codec in enumerate(batches.CODECS):
        headers = ((b"codec", codec.encode()), (b"null", None))
        records = [Record(b"order %d" % n, b"key %d" % n, FIRST_MS + n, headers)]
        client.append(orders, [*records, Record(None, None, FIRST_MS + n)], encoding=codec)
    producer = {"producer_id": client.new_producer_id(), "producer_epoch": 0, "base_sequence": 0}
    client.append(orders, [Record(b"%d" % n, None, FIRST_MS) for n in range(4)], 1, **producer)
    succeeded(client.delete_records(orders, 2, 1))

    compacted = {
        "cleanup.policy": "compact",
        "segment.ms": "1000",
        "min.cleanable.dirty.ratio": "0",
    }
    prices = client.create_topic(compacted, name="prices")
    for n, key in enumerate((b"a", b"b", b"a", b"c", b"a")):
        client.append(prices, [Record(b"%d" % n, key, FIRST_MS + n + 5000 * (n == 4))])
    wait_until(lambda: len(client.read_records(prices)) == 4, "compaction")

    archive = client.create_topic(tier.TIERED, name="archive")
    tier.fill_tier(client, archive, 35, time_of_zero=FIRST_MS)
    client.delete_topic(client.create_topic(name="deleted"))
    return orders


def write_transactions(node: Node, orders: Topic) -> None:
    payments = node.client().create_topic(name="payments")
    first, second = Producer(node, 2, name="first").init(), Producer(node, 1, name="second").init()
    first.send(payments, [b"committed"])
    first.send_offset("payer", orders, 3)
    first.commit()
    second.send(payments, [b"aborted"])
    second.abort()
    first.send(payments, [b"open"])
    first.send_offset("payer", orders, 5)
    node.client().append(payments, [b"plain"])


def write_groups(node: Node, orders: Topic) -> None:
    classic = Group(node, "classic")
    (member,) = classic.stable()
    require(member.commit(orders, 4, metadata="a note"))
    require(member.commit(orders, 3, 1))
    member.leave()

    (consumer,) = ConsumerGroup(node, "modern").consumers(1, orders, rack_id="a")
    require(consumer.commit(orders, 7))

    shared = ShareGroup(node, "shared")
    shared.configure({"share.auto.offset.reset": "earliest"})
    session = shared.session(orders)
    session.acquire(10)
    require(session.acknowledge((0, 2, ACCEPT), (6, 7, ACCEPT)))
    session.close()
    session.member.leave()


def write_access(node: Node, cli: Cli) -> None:
    cli.run("users", "create", "ann", "--iterations=5000", stdin=b"a password\n")
    grant(
        node.client(),
        allow("ann", Op.READ, Kind.TOPIC, "*"),
        deny("ann", Op.ALL, Kind.TOPIC, "prices"),
    )
    cli.run("quotas", "set", "--user=ann", "consumer_byte_rate=5000000")
    cli.run("configs", "set", "--cluster", "log.cleaner.delete.retention.ms=7200000")
    cli.run("configs", "set", "--broker=1", "log.index.interval.bytes=2048")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(klamm: Path) -> None:
    path = FOLDER / f"{kafka.run(klamm, '--version').split()[1]}.tar.xz"
    with tempfile.TemporaryDirectory(prefix="klamm-stored-") as name:
        with stored_node(Program(klamm), Path(name)) as node:
            node.settings["cluster.id"] = "written-by-" + path.name.removesuffix(".tar.xz").replace(
                ".", "-"
            )
            orders = write_topics(node.start().client())
            node.restart()
            write_transactions(node, orders)
            write_groups(node, orders)
            write_access(node, Cli(klamm, node.address))
        with tarfile.open(path, "x:xz") as archive:
            for part in ("data", "tier"):
                archive.add(Path(name, part), part, filter=anonymous)
    print(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
