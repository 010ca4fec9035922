"""Clusters whose nodes authenticate to one another, and what Klamm runs beside a broker."""

import pytest

from harness import tier
from harness.catalog import COMMON
from harness.certificates import LOOPBACK, Authority
from harness.cli import Cli
from harness.connect import append_lines, file_sink, file_source, wait_for_lines
from harness.node import Program
from harness.quorum import wait_for_log
from harness.sasl import PLAIN, SCRAM_256, SCRAM_512
from harness.security import Login, gets_in, write_properties

pytestmark = pytest.mark.full


@pytest.mark.parametrize(("protocol", "mechanism"), [("SSL", PLAIN), ("SASL_SSL", SCRAM_512)])
def test_a_secured_cluster_replicates_fails_over_and_keeps_strangers_out(
    new_cluster, security, protocol, mechanism
):
    cluster = security.secure(new_cluster(combined=3), protocol, mechanisms=[mechanism]).start()
    for node in cluster.nodes:
        for address in (node.address, node.controller_address):
            assert not gets_in(address, None)
            assert not gets_in(address, Login(security.authority))
    topic = cluster.create_topic({"min.insync.replicas": 2})
    login = security.login(protocol, "alice", mechanism)
    with cluster.load(topic, config=login.librdkafka()) as load:
        victim = cluster.active_controller()
        victim.kill()
        cluster.wait_for_isr(topic, set(cluster.nodes) - {victim})
        load.wait_for_progress()
        if cluster.is_klamm:  # A fourth JVM would take long.
            cluster.heal()
    cluster.assert_holds(topic, load)


@pytest.mark.klamm_only("it is about Klamm's messages")
@pytest.mark.parametrize(
    ("fault", "said"),
    [("password", "Authentication failed"), ("authority", "certificate"), ("host", "mismatch")],
)
def test_a_broker_that_cannot_authenticate_says_why_and_joins_once_it_can(
    new_cluster, security, fault, said
):
    cluster = security.secure(new_cluster(controllers=1, brokers=1), "SASL_SSL")
    broker, controller = cluster.nodes
    jaas_key = "listener.name.controller.plain.sasl.jaas.config"
    sound = dict(broker.settings)
    if fault == "password":
        broker.settings[jaas_key] = sound[jaas_key].replace("admin-secret", "wrong-secret", 1)
    elif fault == "authority":
        stranger = Authority(security.folder, "CN=Stranger")
        broker.settings |= stranger.truststore_settings("listener.name.controller.")
    else:
        elsewhere = security.authority.issue("CN=node", ["elsewhere.invalid"])
        controller.settings |= elsewhere.keystore_settings()
        sound["listener.name.controller.ssl.endpoint.identification.algorithm"] = ""
    controller.start()
    broker.launch()
    wait_for_log(cluster, said, broker)
    assert not broker.ready_file.exists()
    assert "-secret" not in broker.log() + controller.log()
    broker.kill()
    broker.settings = sound
    cluster.start().create_topic(replicas=1)


@pytest.mark.klamm_only("it is about Klamm's messages")
def test_a_follower_checks_its_leaders_host_name(new_cluster, security):
    cluster = security.secure(new_cluster(combined=1, brokers=1), "SSL")
    by_name_only = security.authority.issue("CN=node", LOOPBACK[1:])
    cluster[1].settings |= by_name_only.keystore_settings("listener.name.client.")
    cluster[1].login.tls.check_hostname = False
    topic = cluster.start().create_topic(assignment=[[1, 2]])
    wait_for_log(cluster, "mismatch", cluster[2])
    cluster.produce(topic, acks=1)
    assert sum(path.stat().st_size for path in cluster[2].segments(topic.name)) == 0


@pytest.mark.klamm_only("Kafka's three JVMs would take long")
def test_brokers_renew_their_sessions_with_one_another(new_cluster, security):
    cluster = new_cluster(controllers=1, brokers=2, settings={"connections.max.reauth.ms": 300})
    topic = security.secure(cluster).start().create_topic(replicas=2)
    config = security.login("SASL_PLAINTEXT").librdkafka()
    with cluster.load(topic, config=config) as load:
        load.wait_for_progress(300)
    cluster.assert_holds(topic, load)
    assert cluster.isr_of(topic) == {1, 2}
    assert cluster.partition(topic).leader_epoch == 0


# Klamm's own clients, against either broker


@pytest.fixture(scope="module")
def prepare(security, tmp_path_factory):
    def secure(node):
        security.secure(node, "SASL_SSL", mechanisms=[PLAIN, SCRAM_256, SCRAM_512])
        node.settings |= tier.folder_settings(node.program, tmp_path_factory.mktemp("tier"))
        node.settings["remote.log.metadata.manager.listener.name"] = "CLIENT"
        login = security.login("SASL_SSL", "bob", SCRAM_256)
        node.settings |= {COMMON + key: value for key, value in login.properties().items()}

    return secure


@pytest.fixture
def cli(secured, pytestconfig):
    return Cli(pytestconfig.getoption("klamm"), secured.address)


@pytest.mark.parametrize("mechanism", [PLAIN, SCRAM_256, SCRAM_512])
def test_the_commands_log_in(cli, security, tmp_path, mechanism):
    properties = security.login("SASL_SSL", "alice", mechanism).properties()
    config = ("--command-config", write_properties(tmp_path / "client.properties", properties))
    lines = [b"%d" % n * 20_000 for n in range(30)]
    cli.run("topics", "create", mechanism, *config)
    cli.run("produce", mechanism, *config, stdin=b"\n".join(lines) + b"\n")
    words = ("consume", mechanism, "--from-beginning", "--max-messages", len(lines))
    assert cli.lines(*words, "--group", mechanism, *config) == lines


@pytest.mark.parametrize("mechanism", [PLAIN, SCRAM_512])
def test_a_command_with_a_wrong_password_gives_up_at_once(cli, security, tmp_path, mechanism):
    properties = security.login("SASL_SSL", "alice", mechanism, "wrong-secret").properties()
    patient = {"default.api.timeout.ms": 3_600_000}
    path = write_properties(tmp_path / "client.properties", properties | patient)
    message = cli.error("topics", "list", "--command-config", path)
    assert "Authentication failed" in message
    assert "wrong-secret" not in message


def test_a_connect_worker_logs_in(secured, security, new_worker, pytestconfig, tmp_path):
    properties = security.login("SASL_SSL", "alice", SCRAM_512).properties()
    prefixes = ("", "producer.", "consumer.", "admin.")
    settings = {prefix + key: value for prefix in prefixes for key, value in properties.items()}
    klamm = Program(pytestconfig.getoption("klamm").resolve())
    worker = new_worker(secured.address, settings, group="secured", program=klamm).start()
    topic = secured.client().create_topic()
    append_lines(tmp_path / "in", ["a", "b"])
    worker.create(file_source(tmp_path / "in", topic.name))
    worker.create(file_sink(tmp_path / "out", topic.name))
    wait_for_lines(tmp_path / "out", ["a", "b"])
    assert "alice-secret" not in worker.log()


def test_the_tiers_metadata_clients_log_in(secured):
    client = secured.client()
    topic = client.create_topic(tier.TIERED)
    tier.fill_tier(client, topic, 35)
    assert tier.read(client, topic) == tier.values(0, 35)
