"""The image's scripts and the sample files, in the stand-in for an engine of harness/container.py.

What each Testcontainers module sets, runs and waits for is as in its source of mid-2026.
"""

import json
import re
import shutil

import pytest

from harness import kafka
from harness.container import VOLUME, Engine
from harness.wait import wait_until

SAMPLES = kafka.ROOT / "packaging/container"
RUNNING = "Transitioning from RECOVERY to RUNNING"
ID = "4L6g3nShT-eMCtK--X86sw"


@pytest.fixture
def engine(program, tmp_path):
    with Engine(program.klamm, tmp_path) as made:
        yield made


@pytest.fixture
def box(engine):
    return engine.create("box")


@pytest.fixture
def user(engine):
    """Another container, for clients."""
    return engine.create("user")


def describe(where, address, *words):
    return json.loads(where.run("klamm", "cluster", "describe", "--json", "-b", address, *words))


def advertised(cluster):
    return [f"{broker['host']}:{broker['port']}" for broker in cluster["brokers"]]


def assert_serves(where, address, *words):
    """Without a retry, and through a group."""
    where.run("klamm", "produce", "t", "-b", address, *words, stdin="hello\n")
    assert where.run("klamm", "consume", "t", "-e", "-g", "g", "-b", address, *words) == "hello\n"


def test_with_no_settings_it_is_one_node_that_keeps_its_data_and_stops_cleanly(box):
    box.start({}).wait_for_log(RUNNING)
    assert box.run("id", "-u") == "1000\n"
    assert advertised(describe(box, "localhost:9092")) == ["localhost:9092"]
    assert_serves(box, "localhost:9092")
    assert box.stop() == 0
    assert "WARN" not in box.log()
    assert box.path(VOLUME).joinpath("t-0").is_dir()
    box.start({}).wait_for_log(RUNNING)
    assert box.run("klamm", "consume", "t", "-e") == "hello\n"


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {
            "KAFKA_CONTROLLER_QUORUM_VOTERS": "1@localhost:9093",
            "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
            "KAFKA_LISTENERS": "PLAINTEXT://:9092,CONTROLLER://:9093",
        },
    ],
    ids=["alone", "with controllers"],
)
def test_the_console_shows_records_only_if_it_is_enabled(box, user, environment):
    def status_of(path):
        curl = ("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}")
        return user.run(*curl, f"http://{box.address}:9404{path}")

    box.start(environment).wait_for_log(RUNNING)
    assert [status_of(path) for path in ("/topics", "/metrics")] == ["403", "200"]
    box.stop()
    box.start(environment | {"KAFKA_HTTP_CONSOLE_ENABLE": "true"}).wait_for_log(RUNNING)
    assert status_of("/topics") == "200"


def test_a_node_that_is_refused_is_never_called_ready(box):
    box.start({"CLUSTER_ID": "first"}).wait_for_log(RUNNING)
    box.stop()
    assert box.start({"CLUSTER_ID": "second"}).wait() == 1
    assert "cluster.id is second, but" in box.log()
    assert RUNNING not in box.log()


@pytest.mark.full
def test_a_mounted_file_lies_under_the_environment(box, user):
    box.put("/mnt/shared/config/server.properties", "listeners=PLAINTEXT://:9000\nnode.id=5\n")
    box.start({"KAFKA_NODE_ID": 6}).wait_for_log(RUNNING)
    cluster = describe(user, "box:9000")
    assert (advertised(cluster), cluster["controller"]) == (["box:9000"], 6)


ALL_MODULES = {
    "KAFKA_INTER_BROKER_LISTENER_NAME": "BROKER",
    "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": 1,
    "KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS": 1,
    "KAFKA_LOG_FLUSH_INTERVAL_MESSAGES": 2**63 - 1,
    "KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": 0,
}
KRAFT = ALL_MODULES | {
    "CLUSTER_ID": ID,
    "KAFKA_NODE_ID": 1,
    "KAFKA_PROCESS_ROLES": "broker,controller",
    "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
    "KAFKA_CONTROLLER_QUORUM_VOTERS": "1@localhost:9094",
    "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
    "CONTROLLER:PLAINTEXT",
}
ON_9093 = {
    "KAFKA_BROKER_ID": 1,
    "KAFKA_LISTENERS": "PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094",
}
TRANSACTIONS = {
    "KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": 1,
    "KAFKA_TRANSACTION_STATE_LOG_MIN_ISR": 1,
}
CONFLUENT = "/etc/confluent/docker"
ADVERTISE = "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://{address}"


def edit_configure(arguments):
    return [
        f"sed -i /KAFKA_ZOOKEEPER_CONNECT/d {CONFLUENT}/configure",
        f"echo 'kafka-storage format --ignore-formatted {arguments}' >>{CONFLUENT}/configure",
    ]


# The environment, the clients' port, the start script's shell and lines, and what it waits for.
MODULES = {
    "java": (
        KRAFT
        | TRANSACTIONS
        | {
            "KAFKA_LISTENERS": "PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093,"
            "CONTROLLER://0.0.0.0:9094,TC-0://box:19092",
            "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": KRAFT["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"]
            + ",TC-0:PLAINTEXT",
        },
        9092,
        "",
        [ADVERTISE + ",BROKER://box:9093,TC-0://box:19092", "/etc/kafka/docker/run "],
        RUNNING,
    ),
    "go": (
        KRAFT
        | TRANSACTIONS
        | ON_9093
        | {"KAFKA_REST_BOOTSTRAP_SERVERS": "PLAINTEXT://0.0.0.0:9093"},
        9093,
        "bash",
        [
            f"source {CONFLUENT}/bash-config",
            ADVERTISE + ",BROKER://box:9092",
            *edit_configure('-t "$(kafka-storage random-uuid)" -c /etc/kafka/kafka.properties'),
            f"echo '' >{CONFLUENT}/ensure",
            f"{CONFLUENT}/configure",
            f"{CONFLUENT}/launch",
        ],
        RUNNING,
    ),
    "python": (
        KRAFT | ON_9093 | {"CLUSTER_ID": "MkU3OEVBNTcwNTJENDM2Qk"},
        9093,
        "sh",
        [
            *edit_configure("-t MkU3OEVBNTcwNTJENDM2Qk -c /etc/kafka/kafka.properties"),
            ADVERTISE + ",BROKER://$(hostname -i):9092",
            f". {CONFLUENT}/bash-config",
            f"{CONFLUENT}/configure",
            f"{CONFLUENT}/launch",
        ],
        "Kafka Server started",
    ),
    "python without with_kraft()": (
        ALL_MODULES
        | {
            "KAFKA_BROKER_ID": 1,
            "KAFKA_LISTENERS": "PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092",
            "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
        },
        9093,
        "sh",
        [
            "echo clientPort=2181 >zookeeper.properties",
            "zookeeper-server-start zookeeper.properties &",
            "export KAFKA_ZOOKEEPER_CONNECT=localhost:2181",
            ADVERTISE + ",BROKER://$(hostname -i):9092",
            f". {CONFLUENT}/bash-config",
            f"{CONFLUENT}/configure",
            f"{CONFLUENT}/launch",
        ],
        r"\[KafkaServer id=\d+\] started",
    ),
    # It waits only for the port, which opens sooner than this.
    "node": (
        KRAFT
        | ON_9093
        | {
            "KAFKA_ADVERTISED_LISTENERS": "BROKER://localhost:9092",
            "KAFKA_TRANSACTION_STATE_LOG_MIN_ISR": 1,
            "KAFKA_CONFLUENT_SUPPORT_METRICS_ENABLE": "false",
        },
        9093,
        "",
        [ADVERTISE + ",BROKER://box:9092", f"{CONFLUENT}/run "],
        "founded the cluster",
    ),
}


def start_as_a_module(box, environment, shell, lines):
    """The script comes once the container runs, when its mapped port is known."""
    script = "/tmp/testcontainers_start.sh"
    box.start(
        environment, ["sh", "-c", f"until [ -f {script} ]; do sleep 0.1; done; {shell} {script}"]
    )
    box.put(script, "\n".join(["#!/bin/bash", *lines, ""]))


@pytest.mark.parametrize(
    "module", [pytest.param(name, marks=[pytest.mark.full] * (name != "java")) for name in MODULES]
)
def test_a_testcontainers_module_gets_a_broker_that_serves(box, user, module):
    environment, port, shell, lines, pattern = MODULES[module]
    address = f"{box.address}:{port}"
    start_as_a_module(box, environment, shell, [line.format(address=address) for line in lines])
    box.wait_for_log(pattern)
    assert_serves(user, address)
    cluster = describe(user, address)
    assert advertised(cluster) == [address]
    if "CLUSTER_ID" in environment:
        assert cluster["cluster_id"] == environment["CLUSTER_ID"]
    assert not re.search(
        r"(?<!zookeeper-server-start): (command )?not found|denied|only", box.log()
    )


@pytest.mark.full
def test_a_store_and_its_password_come_from_the_secrets_and_a_user_from_the_script(box, user):
    secrets = box.path("/etc/kafka/secrets")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=box"
    key, certificate = secrets / "key.pem", user.path("/tmp/box.pem")
    names = ("-addext", "subjectAltName=DNS:box")
    kafka.run("openssl", *make.split(), *names, "-keyout", key, "-out", certificate)
    pack = ("pkcs12", "-export", "-passout", "pass:open sesame", "-out", secrets / "box.p12")
    kafka.run("openssl", *pack, "-inkey", key, "-in", certificate)
    (secrets / "password").write_text("open sesame\n")
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required"
    environment = KRAFT | {
        "KAFKA_LISTENERS": "SECURE://:9093,BROKER://:9092,CONTROLLER://:9094",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "BROKER:PLAINTEXT,SECURE:SASL_SSL,"
        "CONTROLLER:PLAINTEXT",
        "KAFKA_SSL_KEYSTORE_TYPE": "PKCS12",
        "KAFKA_SSL_KEYSTORE_FILENAME": "box.p12",
        "KAFKA_SSL_KEYSTORE_CREDENTIALS": "password",
        "KAFKA_SASL_ENABLED_MECHANISMS": "SCRAM-SHA-512",
        "KAFKA_LISTENER_NAME_SECURE_SCRAM-SHA-512_SASL_JAAS_CONFIG": f"{scram};",
    }
    adding = edit_configure(f'-t "{ID}" --add-scram "SCRAM-SHA-512=[name=ann,password=pw]"')
    start_as_a_module(box, environment, "", [adding[1], f"{CONFLUENT}/run"])
    box.wait_for_log(RUNNING)
    user.put(
        "/tmp/client",
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nssl.truststore.type=PEM\n"
        "ssl.truststore.location=/tmp/box.pem\n"
        f'sasl.jaas.config={scram} username="ann" password="pw";',
    )
    assert_serves(user, "box:9093", "--command-config=/tmp/client")


def documents(name):
    return json.loads(kafka.run("yq", "--slurp", ".", SAMPLES / name))


def replicas(user, address, topic):
    words = ("klamm", "topics", "describe", topic, "--json", "-b", address)
    return json.loads(user.run(*words))[0]["replication_factor"]


def passes(container, *probe):
    try:
        container.run(*probe)
    except RuntimeError:
        return False
    return True


def assert_outlives_a_lost_disk(nodes, environments, is_ready, user, address):
    for node, environment in zip(nodes, environments, strict=True):
        node.start(environment)
    wait_until(lambda: all(map(is_ready, nodes)), "every node to be ready")
    assert_serves(user, address)
    assert [replicas(user, address, topic) for topic in ("t", "__consumer_offsets")] == [3, 3]
    assert nodes[2].stop() == 0
    user.run("klamm", "produce", "t", "-b", address, stdin="meanwhile\n")
    shutil.rmtree(nodes[2].path(VOLUME))
    nodes[2].start(environments[2])
    wait_until(lambda: is_ready(nodes[2]), "the third node to be ready again")
    assert 'value="meanwhile"' in nodes[2].run("klamm", "log", "dump", f"{VOLUME}/t-0")


@pytest.mark.full
def test_the_compose_file_makes_a_cluster(engine, user):
    (compose,) = documents("compose.yaml")
    services = list(compose["services"].values())
    nodes = [engine.create(service["hostname"]) for service in services]
    assert [service["volumes"][0].split(":")[1] for service in services] == [VOLUME] * 3
    probe = services[0]["healthcheck"]["test"][1:]
    environments = [service["environment"] for service in services]
    assert_outlives_a_lost_disk(
        nodes, environments, lambda node: passes(node, *probe), user, "klamm-1:9092"
    )
    page = ("curl", "-sf", "-H", "Host: localhost:19404", "http://klamm-1:9404/topic?name=t")
    assert "Partition" in user.run(*page)
    published = [service["ports"][0].split(":")[1:] for service in services]
    assert all(outside == inside for outside, inside in published)
    (_, port), *_ = published
    listing = nodes[0].run("kcat", "-L", "-b", f"{nodes[0].address}:{port}")
    assert re.findall(r"broker \d at (\S+)", listing) == [f"localhost:{at}" for at, _ in published]


def environment_of(container, index):
    fields = {
        "metadata.name": f"klamm-{index}",
        "metadata.namespace": "space",
        "metadata.labels['apps.kubernetes.io/pod-index']": str(index),
    }
    found = {}
    for each in container["env"]:
        if "value" in each:
            found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], each["value"])
        else:
            found[each["name"]] = fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
    return found


@pytest.mark.full
def test_the_stateful_set_makes_a_cluster(engine, user):
    *_, stateful_set = documents("statefulset.yaml")
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    indexes = range(stateful_set["spec"]["replicas"])
    nodes = [engine.create(f"klamm-{n}", f"klamm-{n}.klamm.space.svc") for n in indexes]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert container["volumeMounts"][0]["mountPath"] == VOLUME

    def probe(node, name):
        get = container[name]["httpGet"]
        return passes(
            user, "curl", "-sf", f"http://{node.address}:{ports[get['port']]}{get['path']}"
        )

    environments = [environment_of(container, index) for index in indexes]
    nodes[0].start(environments[0])
    wait_until(lambda: probe(nodes[0], "livenessProbe"), "a node without a quorum to be alive")
    assert not probe(nodes[0], "readinessProbe")
    assert nodes[0].stop() == 0
    assert_outlives_a_lost_disk(
        nodes, environments, lambda node: probe(node, "readinessProbe"), user, "klamm-0:9092"
    )
