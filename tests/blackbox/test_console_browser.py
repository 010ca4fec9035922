"""The console in Chromium, on a cluster with something wrong.

Screenshots go to build/screenshots. With KLAMM_UPDATE_DOCS=1 the README's is replaced.
"""

import json
import os
import time

import pytest

from harness import batches, tier
from harness.batches import Record
from harness.browser import ENTER, TAB, running_browser
from harness.connect import file_sink
from harness.console import LISTENER, Visitor
from harness.groups import Group
from harness.kafka import ROOT
from harness.racked_members import ConsumerMember, settle
from harness.security import password_of
from harness.transactions import Producer
from harness.wait import wait_until

pytestmark = [pytest.mark.klamm_only("Kafka has no console"), pytest.mark.full]

SCREENSHOTS = ROOT / "build/screenshots"
ATTACK = "<img src=x onerror=alert(1)><script>document.title='run'</script>\"'&amp;"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with running_browser(tmp_path_factory.mktemp("browser")) as running:
        yield running


def photograph(browser, name):
    """In both schemes. Nothing may stick out sideways, at a laptop's width or a phone's."""
    SCREENSHOTS.mkdir(exist_ok=True)
    for width in (400, 1280):
        browser.resize(width, 800)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width, name
    browser.resize(1280, min(max(browser.evaluate("document.body.scrollHeight"), 500), 1600))
    backgrounds = set()
    for scheme in ("dark", "light"):
        browser.prefer(scheme)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        (SCREENSHOTS / f"{name}-{scheme}.png").write_bytes(browser.screenshot())
    assert len(backgrounds) == 2


class Shop:
    """Three members read orders. One is too slow, and a transaction blocks another's partition."""

    def __init__(self, cluster):
        self.cluster = cluster
        layout = [[1, 2, 3], [2, 3, 4], [3, 4, 5], [4, 5, 6], [5, 6, 1], [1, 3, 2]]
        self.topic = cluster.create_topic(name="orders", assignment=layout)
        self.members = []
        for number, rack in enumerate("abc", start=1):
            group = Group(cluster.coordinator_of("billing"), "billing")
            group.client.client_id = f"billing-{number}"
            self.members.append(ConsumerMember(group, self.topic, rack))
        settle(self.members, 6)
        self.ends, self.offsets = [0] * 6, [0] * 6
        self.blocked = self.members[0].partitions[0]
        producer = Producer(cluster, name="checkout-7", timeout_ms=900_000).init()
        producer.send(self.topic, [b"unfinished"], self.blocked)
        self.ends[self.blocked] = 1
        self.began = time.monotonic()

    def step(self):
        elapsed_s = time.monotonic() - self.began
        for member in self.members:
            member.heartbeat()
            for partition in member.partitions:
                rate = 8 if partition == self.blocked else 40 + 3 * partition
                self.write(partition, int(rate * elapsed_s))
                pace = 0 if partition == self.blocked else 0.45 if member.rack == "b" else 1
                identity = {"member_id": member.id, "generation_id_or_member_epoch": member.epoch}
                offset = int(self.ends[partition] * pace)
                assert member.group.commit(self.topic, offset, partition, **identity) == 0

    def write(self, partition, end):
        records = [
            Record(json.dumps({"order": 7000 + at, "total": at % 90 + 9.5}).encode(), b"c%d" % at)
            for at in range(self.ends[partition], end)
        ]
        if records:
            self.cluster.append(self.topic, partition, batches.build(records))
            self.ends[partition] = end


def test_a_newcomer_finds_out_why_a_consumer_is_slow(
    browser, new_cluster, new_worker, program, tmp_path
):
    settings = LISTENER | tier.folder_settings(program, tmp_path / "tier", 3)
    settings |= {"remote.log.manager.task.interval.ms": 500, "log.retention.check.interval.ms": 500}
    cluster = new_cluster(controllers=1, brokers=6, racks="abc", settings=settings).start()
    archive = cluster.create_topic(tier.TIERED, name="archive", assignment=[[1], [1]])
    tier.fill_tier(cluster[1].client(), archive, 35)
    worker = new_worker(cluster[1].address, group="connect").start()
    for name in "abcde":
        (tmp_path / f"{name}.log").write_text("a line\n")
    logs = {"connector.class": "FileStreamSource", "topic": "archive", "tasks.max": 3}
    worker.create(logs | {"files": f"{tmp_path}/*.log"}, "logs", tasks=3)
    worker.wait_for_failure(worker.submit(file_sink(tmp_path / "no/such/file", "archive"), "copy"))
    shop = Shop(cluster)
    shop.step()

    url = cluster[1].ready["console"]
    browser.open(url)
    assert "Rack c" in browser.text
    photograph(browser, "cluster")
    browser.click("Groups")
    photograph(browser, "groups")
    browser.click("billing")
    assert "being measured" in browser.text
    browser.click("Stop refreshing")

    def has_verdict():
        shop.step()
        page = Visitor(cluster[1]).read("/group", id="billing")
        return page.finding("falling behind") and page.finding("Problem An open transaction")

    wait_until(has_verdict, "the trend to show")
    browser.open(f"{url}group?id=billing")
    assert "It is 'checkout-7', open for" in browser.text
    assert "One member, billing-2, has" in browser.text
    assert browser.evaluate("document.querySelector('.chart polyline').points.length") >= 8
    photograph(browser, "group")
    if os.environ.get("KLAMM_UPDATE_DOCS"):
        browser.resize(1280, 887)
        (ROOT / "docs/console.png").write_bytes(browser.screenshot())

    browser.click(f"orders-{shop.blocked}")
    assert "unfinished not yet stable" in browser.text
    photograph(browser, "records")
    browser.click("1")
    photograph(browser, "record")
    browser.back()
    browser.back()
    assert browser.heading == "billing"
    tour = ["Topics", "archive", "Connectors", "logs", "Connectors", "copy", "Cluster"]
    for link in [*tour, "Preview the rebalance plan"]:
        browser.click(link)
        photograph(browser, link.lower().split()[-1])
    cluster.kill(cluster[3])
    cluster.wait_for_brokers([1, 2, 4, 5, 6])
    browser.click("Cluster")
    assert "1 broker down." in browser.text
    photograph(browser, "broker-down")
    assert browser.complaints() == []


def test_it_works_by_keyboard_alone_and_runs_nothing_that_it_shows(browser, new_node, security):
    node = security.secure(new_node(LISTENER)).start()
    client = node.client()
    topic = client.create_topic(name="notes")
    client.create_topic(name="other")
    client.append(topic, [Record(ATTACK.encode(), ATTACK.encode())])
    Group(node, ATTACK).commit(topic, 0)

    url = node.ready["console"]
    browser.open(f"{url}topics")
    photograph(browser, "login")
    browser.press(f"alice{TAB}{password_of('alice')}{ENTER}")
    wait_until(lambda: browser.heading == "Topics", "the login")
    assert browser.evaluate("document.cookie") == ""
    browser.press(f"{TAB}{ENTER}{TAB}{TAB}NOT{ENTER}")  # Skips to the content, and filters.
    wait_until(lambda: "other" not in browser.text, "the filter")
    assert "notes" in browser.text

    for path in ("records?topic=notes", "record?topic=notes&offset=0", "groups"):
        browser.open(url + path)
        assert ATTACK in browser.text
        assert browser.evaluate("document.querySelectorAll('script, main img').length") == 0
    browser.click(ATTACK)
    assert browser.heading == ATTACK
    assert browser.evaluate("document.title") == f"{ATTACK} · Klamm"
    assert browser.complaints() == []


def test_the_browser_understands_every_declaration_of_the_style(browser, new_node):
    browser.open(new_node(LISTENER).start().ready["console"])
    lines = (ROOT / "src/console/console.css").read_text().splitlines()
    declarations = [line.strip(" ;") for line in lines if line.endswith(";")]
    refused = f"{json.dumps([*declarations, 'colour: red'])}.filter(each => !CSS.supports(each))"
    assert browser.evaluate(refused) == ["colour: red"]
    rule_count = sum(line.endswith("{") and not line.startswith(" ") for line in lines)
    assert browser.evaluate("document.styleSheets[0].cssRules.length") == rule_count
