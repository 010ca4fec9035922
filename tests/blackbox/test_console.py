"""The console's pages, on a cluster that asks for no login."""

import concurrent.futures
import contextlib
import http.client
import socket

import pytest

from harness import tier
from harness.batches import Record
from harness.client import unique_name
from harness.connect import file_sink
from harness.console import LISTENER, Visitor
from harness.groups import Group
from harness.processes import thread_names
from harness.racked_members import ConsumerMember, ShareMember, settle
from harness.transactions import Producer
from harness.wait import wait_for_value, wait_until

pytestmark = [pytest.mark.klamm_only("Kafka has no console"), pytest.mark.settings(LISTENER)]

MARKUP = "<b x='1' y=\"2\">&amp;</b> ?#%41+/../"
DASH = "\N{EN DASH}"


@pytest.fixture
def visitor(broker):
    return Visitor(broker)


def commit_as(member, offset, partition=0):
    identity = {"member_id": member.id, "generation_id_or_member_epoch": member.epoch}
    assert member.group.commit(member.topic, offset, partition, **identity) == 0


def member_of(node, group, topic, name, rack=None):
    member = ConsumerMember(Group(node, group), topic, rack)
    member.group.client.client_id = name
    return member


# The port


def test_bare_nodes_each_find_a_port_and_say_which(new_node):
    free = ["--override=listeners=PLAINTEXT://127.0.0.1:0"]
    nodes = [new_node().start(free), new_node().start(free)]
    assert len({node.ready["http"] for node in nodes}) == 2
    for node in nodes:
        assert node.ready["http"].startswith("127.0.0.1:")
        assert node.ready["console"] == f"http://{node.ready['http']}/"
        assert f"the console is at {node.ready['console']}" in node.log()
        assert node.ready["cluster_id"] in Visitor(node).read("/").text


@pytest.mark.parametrize(
    "setting", ["http.listener=", "http.basic.auth.file=missing", "http.basic.auth.file="]
)
def test_a_bare_node_starts_without_the_port_if_it_must(new_node, setting):
    node = new_node().start(
        ["--override=listeners=PLAINTEXT://127.0.0.1:0", f"--override={setting}"]
    )
    assert (node.ready["http"], node.ready["console"]) == (None, None)


def test_an_empty_cluster_says_so_stays_empty_and_costs_nothing_once_nobody_looks(new_node):
    node = new_node(LISTENER | {"http.console.session.timeout.ms": 1000}).start()
    assert "klamm-console" not in thread_names(node.pid)
    visitor = Visitor(node)
    assert "There are no topics yet" in visitor.read("/topics").text
    assert "klamm-console" in thread_names(node.pid)
    assert "There are no groups yet" in visitor.read("/groups").text
    assert "No topics of Connect's" in visitor.read("/connectors").text
    assert visitor.read("/plan").finding("There is nothing to move")
    for path in ("/group?id=x", "/topic?name=x", "/records?topic=x", "/connector?name=x"):
        assert visitor.get(path).status == 404
    assert node.client().call("Metadata", topics=None).topics == []

    Group(node, "g").commit(node.client().create_topic(), 0)
    node.close_clients()
    visitor.read("/group", id="g")
    wait_until(lambda: "klamm-console" not in thread_names(node.pid), "the thread to end")
    wait_until(lambda: "\nklamm_connections 0\n" in visitor.get("/metrics").source, "it to hang up")
    visitor.read("/")


@pytest.mark.full
def test_a_node_stops_cleanly_while_many_pages_are_drawn(new_node):
    node = new_node(LISTENER | {"http.console.session.timeout.ms": 100}).start()
    topic = node.client().create_topic()
    for number in range(20):  # More than are sampled.
        Group(node, f"g{number}").commit(topic, 0)
    statuses = []

    def look(number):
        with contextlib.suppress(OSError, http.client.HTTPException):
            while True:
                statuses.append(Visitor(node).get("/group", id=f"g{number}").status)

    with concurrent.futures.ThreadPoolExecutor(20) as pool:
        lookers = pool.map(look, range(20))
        try:
            wait_until(lambda: len(statuses) > 400, "many pages")
            assert set(statuses) == {200}
        finally:
            node.stop()
        list(lookers)
    assert set(statuses) <= {200, 503}


# Requests


def test_pages_forbid_scripts_and_name_no_other_site(visitor):
    page = visitor.read("/")
    assert page.headers["content-security-policy"].startswith(
        "default-src 'none'; style-src 'self';"
    )
    assert (page.headers["x-content-type-options"], page.headers["cache-control"]) == (
        "nosniff",
        "no-store",
    )
    urls = {e.attributes.get(key) for e in page.root.find() for key in ("href", "src")} - {
        None,
        "#main",
    }
    assert {"/console.css", "/console.svg", "/plan"} <= urls
    assert {visitor.get(url).status for url in urls} == {200}
    assert "refresh" not in page.headers
    assert visitor.read(page.link("Keep refreshing")).headers["refresh"] == "5"


def test_only_names_of_this_node_are_answered(visitor):
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]", "[::1]:80"):
        assert visitor.request("GET", "/", Host=host).status == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:80", ":80", ""):
        page = visitor.request("GET", "/topics", Host=host)
        assert (page.status, "http.console.hosts" in page.text) == (403, True)
    with socket.create_connection(("127.0.0.1", int(visitor.address.partition(":")[2]))) as raw:
        raw.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert b" 403 " in raw.recv(20)


def test_bad_requests_get_their_reason(visitor, topic):
    for method in ("POST", "PUT", "DELETE"):
        assert visitor.request(method, "/topics").status == 405
    cases = {
        "/nowhere": (404, "no such page"),
        "/topic": (400, "lacks the field 'name'"),
        "/topic?name=": (404, "cannot be a topic"),
        "/topic?name=%3Cb%3E%ff%00%": (404, "'<b>\ufffd%00%' cannot be a topic"),
        "/topics?page=-1": (400, "page is '-1'; expected a number"),
        "/topics?" + "a=1&" * 17: (400, "more than 16 fields"),
        "/plan?drain=77": (404, "no broker 77"),
        f"/records?topic={topic.name}&partition=1": (400, "from 0 to 0"),
        f"/records?topic={topic.name}&from=noon": (400, "neither an offset nor a time"),
        f"/record?topic={topic.name}&offset=0": (404, "no record at offset 0"),
        f"/record?topic={topic.name}&offset={2**63 - 1}": (400, "expected a number"),
    }
    for target, (status, words) in cases.items():
        page = visitor.get(target)
        assert (page.status, words in page.text) == (status, True), (target, page.text)


# Topics


def test_topics_are_filtered_and_paged(visitor, client):
    stem = unique_name("Many")
    names = [f"{stem}-{number:03}" for number in range(60)]
    specs = [{"name": name, "num_partitions": 1, "replication_factor": 1} for name in names]
    client.call("CreateTopics", topics=specs)
    client.append(client.find_topic(names[-1]), [b"x"] * 1200)
    first = visitor.read("/topics", q=f" {stem.lower()} ")
    assert first.column("Topic") == names[:50]
    second = visitor.read(first.link("Next"))
    assert second.column("Topic") == names[50:] and "51 to 60 of 60" in second.text
    assert second.column("Records (estimate)")[-2:] == ["0", "1,200"]
    assert second.column("Size")[-1].endswith(" kB")
    assert visitor.read("/topics", q=stem, page=99).column("Topic") == names[50:]
    page = visitor.read("/topics", q=MARKUP)
    assert "No topic matches" in page.text
    assert page.root.find("input")[0].attributes["value"] == MARKUP


def test_a_tiered_topic_shows_both_ranges_and_its_oldest_records(new_node, program, tmp_path):
    node = new_node(LISTENER | tier.folder_settings(program, tmp_path)).start()
    client, visitor = node.client(), Visitor(node)
    topic = client.create_topic(tier.TIERED)
    tier.fill_tier(client, topic, 35)
    page = visitor.read("/topic", name=topic.name)
    (row,) = page.table("Partition")
    assert (row["Tiered offsets"], row["Local offsets"], row["Not yet tiered"]) == (
        "0 to 29",
        "30 to 34",
        "5",
    )
    assert {"Key": "local.retention.bytes", "Value": "1"} in page.table("Key")
    assert visitor.read("/topics").column("Topic") == [f"{topic.name} tiered"]
    assert visitor.read(page.link("Browse")).column("Value") == [
        v.decode() for v in tier.values(0, 35)
    ]
    member = member_of(node, "g", topic, "m")
    settle([member], 1)
    commit_as(member, 3)
    assert visitor.read("/group", id="g").finding(f"reads {topic.name}-0 from the tier")


def test_records_are_paged_and_found_by_time_and_by_text(visitor, client):
    topic = client.create_topic({"retention.ms": -1})
    records = [Record(b"v%d." % at, timestamp=1_700_000_000_000 + 1000 * at) for at in range(120)]
    client.append(topic, records, encoding="zstd")

    def offsets(page):
        return [int(offset) for offset in page.column("Offset")]

    newest = visitor.read("/records", topic=topic.name)
    assert offsets(newest) == list(range(70, 120))
    assert newest.table("Offset")[0] == {
        "Offset": "70",
        "Time": "2023-11-14T22:14:30.000Z",
        "Key": "null",
        "Value": "v70.",
    }
    older = visitor.read(newest.link("Older"))
    assert offsets(older) == list(range(20, 70))
    assert offsets(visitor.read(older.link("Newer"))) == list(range(70, 120))
    for start, first in {
        "2023-11-14T22:15:18Z": [118, 119],
        "2030-01-01": [],
        10**15: [],
        -5: [0, 1],
    }.items():
        assert offsets(visitor.read("/records", topic=topic.name, **{"from": start}))[:2] == first
    assert offsets(visitor.read("/records", topic=topic.name, q="17.")) == [17, 117]


def test_any_bytes_are_shown_as_text_and_cut_to_size(visitor, client, topic):
    values = [
        MARKUP.encode(),
        b"\xff\x00A",
        b"",
        None,
        "a\u202eb".encode(),
        ("x" + "é" * 400_000).encode(),
    ]
    headers = ((b"<h>", b"\x01"), (b"none", None))
    client.append(topic, [Record(value, headers=headers) for value in values])
    page = visitor.read("/records", topic=topic.name)
    cut = "x" + "é" * 119 + "… 799.8 kB more"
    assert page.column("Value") == [MARKUP, "binary ff 00 41", "empty", "null", "a\ufffdb", cut]
    binary = visitor.read("/record", topic=topic.name, offset=1)
    assert "000000 ff 00 41 ..A" in binary.text
    assert binary.table("Key") == [
        {"Key": "<h>", "Value": "binary 01"},
        {"Key": "none", "Value": "null"},
    ]
    huge = visitor.read("/record", topic=topic.name, offset=5)
    assert "537.9 kB more" in huge.text and len(huge.source.encode()) < 270_000


@pytest.mark.full
def test_a_batch_that_unpacks_to_too_much_is_refused(visitor, client, topic):
    client.append(topic, [b"before"])
    client.append(topic, [bytes(70 * 2**20)], encoding="zstd")
    page = visitor.read("/records", topic=topic.name)
    assert page.column("Value") == ["before"] and "at offset 1" in page.texts("gaps")[0]


def test_records_of_transactions_are_marked(visitor, broker, client, topic):
    producer = Producer(broker).init()
    producer.send(topic, [b"kept"])
    producer.commit()
    producer.send(topic, [b"dropped"])
    producer.abort()
    producer.send(topic, [b"open"])
    client.append(topic, [b"plain"])
    assert visitor.read("/records", topic=topic.name).column("Value") == [
        "kept",
        "commit marker",
        "dropped aborted",
        "abort marker",
        "open not yet stable",
        "plain behind an open transaction",
    ]


# Groups


def test_groups_are_ranked_by_lag_and_any_name_leads_to_its_page(visitor, broker, client, topic):
    client.append(topic, [b"x"] * 10)
    stem = unique_name()
    for name, offset in ((f"{stem} a", 9), (f"{stem} {MARKUP}", 2)):
        Group(broker, name).commit(topic, offset)
    page = visitor.read("/groups", q=stem)
    assert [(row["Group"], row["Lag"]) for row in page.table("Lag")] == [
        (f"{stem} {MARKUP}", "8"),
        (f"{stem} a", "1"),
    ]
    group = visitor.read(page.link(f"{stem} {MARKUP}"))
    assert group.root.find("h1")[0].text == f"{stem} {MARKUP}"
    assert group.finding("Problem The group has no members")
    assert group.headers["refresh"] == "5"


def test_each_hindrance_is_named_with_its_partition(visitor, broker, client):
    topic, dropped = client.create_topic(partitions=2), client.create_topic()
    member = member_of(broker, unique_name(), topic, "reader")
    member.group.commit(dropped, 0)
    client.append(dropped, [b"x"] * 3)
    settle([member], 2)
    client.append(topic, [b"x"] * 5, 0)
    client.delete_records(topic, 4, 0)
    commit_as(member, 1, 0)
    client.append(topic, [b"x"] * 2, 1)
    producer = Producer(broker, name=MARKUP).init()
    producer.send(topic, [b"x"] * 7, 1)
    commit_as(member, 2, 1)

    page = visitor.read("/group", id=member.group.name)
    assert [
        (row["Partition"], row["Lag"], row["Trend"], row["Member"]) for row in page.table("Trend")
    ] == [
        (f"{topic.name}-1", "7", "open transaction", "reader"),
        (f"{topic.name}-0", "4", "records deleted", "reader"),
        (f"{dropped.name}-0", "3", "no member", DASH),
    ]
    assert (
        f"from offset 2 on can be read until it ends. It is '{MARKUP}', open for"
        in page.finding(f"holds back {topic.name}-1.")
    )
    assert "at offset 1, and the log now starts at 4" in page.finding("were deleted")
    assert page.finding(f"No member reads {dropped.name}-0.")
    producer.commit()
    assert not visitor.read("/group", id=member.group.name).finding("transaction")

    member_of(broker, member.group.name, topic, "newcomer").heartbeat()
    wait_until(
        lambda: visitor.read("/group", id=member.group.name).finding("is rebalancing"),
        "a rebalance",
    )


def test_a_group_that_has_committed_nothing_is_not_called_well(visitor, broker, client, topic):
    member = member_of(broker, unique_name(), topic, "reader")
    settle([member], 1)
    Producer(broker).init().send(topic, [b"x"])
    page = visitor.read("/group", id=member.group.name)
    assert page.finding("It has committed nothing in 1 partition with records.")
    assert page.finding("An open transaction holds back") and not page.finding("Good")


def test_a_share_group_has_lag_but_no_owners(visitor, broker, client, topic):
    member = ShareMember(Group(broker), topic, "a")
    settle([member], 1)
    page = visitor.read("/group", id=member.group.name)
    assert page.column("Member")[0] == "shared" and "share group" in page.text


@pytest.mark.full
def test_a_member_that_is_stuck_is_named(visitor, broker, client):
    topic, name = client.create_topic(partitions=2), unique_name()
    members = [member_of(broker, name, topic, each) for each in ("hung", "well")]
    settle(members, 2)
    (stuck,), (flowing,) = (member.partitions for member in members)
    commit_as(members[0], 0, stuck)
    client.append(topic, [b"x"] * 5, stuck)

    def verdict():
        client.append(topic, [b"x"], stuck)
        commit_as(members[1], client.append(topic, [b"x"], flowing) + 1, flowing)
        for member in members:
            member.heartbeat()
        page = visitor.read("/group", id=name)
        return page.finding("stuck") and page.finding("falling behind") and page

    page = wait_until(verdict, "the verdict")
    assert f"on {topic.name}-{stuck}. hung has been at offset 0 for at least" in page.finding(
        "stuck"
    )
    assert page.column("Trend") == ["stuck", "steady"] and "refresh" not in page.headers


# Clusters


def test_the_map_the_plan_and_traffic_follow_the_racks_and_a_broker_that_is_down(new_cluster):
    cluster = new_cluster(controllers=1, brokers=3, racks="abc", settings=LISTENER).start()
    topic = cluster.create_topic(name="t", assignment=[[1], [1], [1], [3]])
    visitor = Visitor(cluster[1])
    page = visitor.read("/")
    assert page.findings == ["Good Every broker is serving, and every replica is in sync."]
    assert page.texts("rack")[0].startswith("Rack a 3 replicas · 3 leaders · 0 B Broker 1")
    assert "3 partitions offline" in page.texts("rack")[0]
    assert list(page.table("Of")[0].values()) == ["Replicas", "0", "3", "3", "125.0%"]
    plan = visitor.read("/plan")
    assert plan.finding("1 replica would be copied")
    assert plan.column("Replicas now") == ["3", "0", "1"]
    assert visitor.read("/plan", drain=1).finding("3 replicas would be copied")
    assert "only a controller" in Visitor(cluster[101]).get("/").text

    cluster.produce(topic, 5, partition=2)
    member = member_of(cluster.coordinator_of("g"), "g", topic, "reader", "c")
    settle([member], 4)
    commit_as(member, 1, 2)
    page = visitor.read("/group", id="g")
    assert "replica.selector.class" in page.finding("It reads 3 of 4 partitions across racks.")
    assert [list(row.values())[:3] for row in page.table("From brokers in")] == [
        ["a", "c cross-rack", "3"],
        ["c", "c", "1"],
    ]
    assert list(page.table("Id")[0].values()) == ["Rack c 1 member", "4", "1", "1", "4"]

    cluster.kill(cluster[1])
    cluster.wait_for_brokers([2, 3])
    visitor = Visitor(cluster[2])
    page = visitor.read("/")
    assert page.finding("1 broker down.") and page.finding("3 partitions with no leader.")
    assert "t" in visitor.read(page.link("See the topics")).column("Topic")
    assert visitor.read("/topic", name="t").column("Offsets")[2:] == [
        "not known the partition has no leader",
        DASH,
    ]
    assert visitor.get("/records", topic="t").status == 503
    wait_until(
        lambda: visitor.get("/group", id="g").finding("No broker leads t-0 and 2 more."),
        "a coordinator",
    )


@pytest.mark.full
def test_a_hung_broker_leaves_gaps_in_pages_that_still_come(new_cluster):
    settings = LISTENER | {"broker.session.timeout.ms": 60_000}
    cluster = new_cluster(controllers=1, brokers=2, settings=settings).start()
    cluster.create_topic(name="t", assignment=[[1], [2]])
    cluster[2].pause()
    visitor = Visitor(cluster[1])
    page = visitor.read("/topic", name="t")
    assert "the offsets of some partitions" in page.texts("gaps")[0]
    assert page.column("Offsets")[0] == DASH
    page = visitor.read("/")
    assert "cannot read the folders of broker 2" in page.texts("gaps")[0]
    assert "Broker 1" in page.text
    cluster[2].resume()


@pytest.mark.full
def test_groups_that_have_no_coordinator_are_said_to_be_missing(new_cluster):
    settings = LISTENER | {"offsets.topic.replication.factor": 1}
    cluster = new_cluster(controllers=1, brokers=2, settings=settings).start()
    cluster.coordinator_of("g")
    cluster.kill(cluster[2])
    cluster.wait_for_brokers([1])
    assert "2 partitions with no leader" in Visitor(cluster[1]).read("/groups").texts("gaps")[0]


# Connect


def test_tasks_are_shown_by_worker_with_their_shares_and_without_secrets(
    visitor, broker, new_worker, topic, tmp_path
):
    group = unique_name("workers")
    worker = new_worker(broker.address, group=group).start()
    for name in "abc":
        (tmp_path / f"{name}.log").touch()
    source = {"connector.class": "FileStreamSource", "topic": topic.name, "tasks.max": 2}
    source |= {"files": f"{tmp_path}/*.log", "db.password": "hunter2", "odd": "hunter2"}
    worker.create(source, "a&b <c>", tasks=2)
    worker.wait_for_failure(worker.submit(file_sink(tmp_path / "no/file", topic.name), "sink"))

    page = visitor.read("/connectors")
    assert [
        (row["Connector"], row["State"], row["Tasks running"]) for row in page.table("Connector")
    ] == [("a&b <c>", "RUNNING", "2 of 2"), ("sink", "RUNNING", "0 of 1 1 failed")]
    assert page.texts("worker") == [f"{worker.id} 3 tasks a&b <c>/0 a&b <c>/1 sink/0 FAILED"]
    assert (page.column("Group"), page.column("Workers"), page.findings) == ([group], ["1"], [])
    tasks = visitor.read(page.link("a&b <c>"))
    first, second = tasks.column("What it was given")
    assert [f"{name}.log" in first for name in "abc"] == [True, True, False] and "c.log" in second
    assert "hunter2" not in tasks.source
    assert "no/file" in visitor.read(page.link("sink")).texts("trace")[0]

    worker.delete("sink")
    worker.stop()
    wait_for_value(lambda: len(visitor.read("/connectors").findings), 1)
    assert visitor.read("/connectors").column("Connector") == ["a&b <c>"]


def test_topics_of_any_name_can_be_named_and_a_tasks_secrets_are_hidden(visitor, client):
    configs, statuses = client.create_topic(), client.create_topic()
    task = b'{"properties":{"tables":"t1","my.Password":"hunter2","to":"x://u:hunter2@h"}}'
    client.append(
        configs,
        [
            Record(b"not json", b"connector-bad"),
            Record(None),
            Record(b'{"properties":{}}', b"connector-c"),
            Record(task, b"task-c-0"),
            Record(b'{"tasks":1}', b"commit-c"),
        ],
    )
    page = visitor.read("/connector", configs=configs.name, statuses=statuses.name, name="c")
    assert page.table("Task") == [
        {
            "Task": "0",
            "State": "NO STATUS",
            "Worker": DASH,
            "What it was given": "my.Password hidden tables t1 to hidden",
        }
    ]
    assert visitor.get("/connectors", configs=configs.name, statuses="missing").status == 404
    client.append(configs, [Record(task, b"task-c%d-99999" % number) for number in range(200)])
    page = visitor.get("/connectors", configs=configs.name, statuses=statuses.name)
    assert (page.status, "holds more than the console reads" in page.text) == (400, True)
