"""Stock clients over TLS and each SASL mechanism."""

import dataclasses
from pathlib import Path

import confluent_kafka
import kafka as kafka_python
import pytest
from kafka.net.sasl.oauth import AbstractTokenProvider

from harness import kafka
from harness.client import unique_name
from harness.oauth import Provider
from harness.sasl import OAUTHBEARER, PLAIN, SCRAM_256, SCRAM_512
from harness.security import Login, address_of, write_properties
from harness.wait import PATIENCE_S

pytestmark = pytest.mark.full

MECHANISMS = [PLAIN, SCRAM_256, SCRAM_512, OAUTHBEARER]
# Each is a listener and a mechanism.
WAYS = [("SSL", None), ("SASL_PLAINTEXT", SCRAM_256), *(("SASL_SSL", each) for each in MECHANISMS)]
each_way = pytest.mark.parametrize(("protocol", "mechanism"), WAYS)
VALUES = [b"small", b"large" * 10_000]


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider")) as serving:
        yield serving


@pytest.fixture(scope="module")
def prepare(security, provider):
    def add_listeners(node):
        provider.allow(node)
        security.secure(node, mechanisms=MECHANISMS[:3])
        security.add_listener(node, "SSL", "SSL")
        for protocol in ("SASL_PLAINTEXT", "SASL_SSL"):
            settings = provider.validator_settings()
            security.add_listener(node, protocol, protocol, settings, mechanisms=MECHANISMS)
        brief = {"connections.max.reauth.ms": 400}
        security.add_listener(node, "BRIEF", "SASL_SSL", brief, mechanisms=[SCRAM_256])

    return add_listeners


@pytest.fixture
def topic(secured):
    return secured.client().create_topic()


@pytest.fixture
def login(security, provider, protocol, mechanism):
    token = provider.token() if mechanism == OAUTHBEARER else None
    return security.login(protocol, "alice", mechanism, token)


def test_java(secured, security, provider, topic, tmp_path):
    cases = {}
    for protocol, mechanism in WAYS:
        login = security.login(protocol, "alice", mechanism)
        is_bearer = mechanism == OAUTHBEARER
        properties = provider.client_properties(login) if is_bearer else login.properties()
        cases[f"{protocol}-{mechanism}"] = (protocol, properties)
    cases["renewed"] = ("BRIEF", security.login("SASL_SSL", "alice", SCRAM_256).properties())
    expected = [*cases, *["SaslAuthenticationException"] * 2, "SslAuthenticationException"]
    for mechanism in (PLAIN, SCRAM_512):
        wrong = security.login("SASL_SSL", "alice", mechanism, "wrong")
        cases[f"wrong-{mechanism}"] = ("SASL_SSL", wrong.properties())
    cases["nobody"] = ("SSL", Login(security.authority).properties() | {"ssl.protocol": "TLSv1.2"})
    files = [
        write_properties(
            tmp_path / name,
            {"bootstrap.servers": address_of(secured, listener), "client.id": name, **properties},
        )
        for name, (listener, properties) in cases.items()
    ]
    source = Path(__file__).parent / "java" / "SecuredClients.java"
    lines = kafka.tool("java", provider.java_option, source, topic.name, *files).splitlines()
    assert lines == expected


def librdkafka_round_trip(config, topic):
    producer = confluent_kafka.Producer(config)
    for value in VALUES:
        producer.produce(topic.name, value)
    assert producer.flush(PATIENCE_S) == 0
    consumer = confluent_kafka.Consumer(config | {"group.id": "none", "fetch.wait.max.ms": 10})
    try:
        consumer.assign([confluent_kafka.TopicPartition(topic.name, 0, 0)])
        return [message.value() for message in consumer.consume(len(VALUES), PATIENCE_S)]
    finally:
        consumer.close()


@each_way
def test_librdkafka(secured, provider, topic, login):
    config = {"bootstrap.servers": address_of(secured, login.protocol), **login.librdkafka()}
    if login.mechanism == OAUTHBEARER:
        config |= {
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": provider.token_url,
            "sasl.oauthbearer.client.id": "alice",
            "sasl.oauthbearer.client.secret": "alice-secret",
        }
    assert librdkafka_round_trip(config, topic) == VALUES


@each_way
def test_franz_go(franz_go, secured, topic, login, monkeypatch):
    environment = {
        "AUTHORITY": login.authority and login.authority.file,
        "STORE": login.identity and login.identity.pem_store(),
        "MECHANISM": login.mechanism,
        "USER": login.user,
        "SECRET": login.secret,
    }
    for name, value in environment.items():
        monkeypatch.setenv(f"LOGIN_{name}", str(value or ""))
    address, lines = address_of(secured, login.protocol), b"\n".join([*VALUES, b""]).decode()
    kafka.run(franz_go, address, "produce", topic.name, "none", stdin=lines)
    assert kafka.run(franz_go, address, "consume", topic.name, unique_name(), "2") == lines


@dataclasses.dataclass
class Tokens(AbstractTokenProvider):
    value: str

    def token(self):
        return self.value


@each_way
def test_kafka_python(secured, topic, login):
    config = {
        "bootstrap_servers": address_of(secured, login.protocol),
        "security_protocol": login.protocol,
        "ssl_context": login.tls,
        "sasl_mechanism": login.mechanism,
        "sasl_plain_username": login.user,
        "sasl_plain_password": login.secret,
        "sasl_oauth_token_provider": Tokens(login.secret),
    }
    producer = kafka_python.KafkaProducer(**config)
    try:
        for value in VALUES:
            producer.send(topic.name, value).get(PATIENCE_S)
    finally:
        producer.close()
    consumer = kafka_python.KafkaConsumer(topic.name, auto_offset_reset="earliest", **config)
    try:
        assert [next(consumer).value for _ in VALUES] == VALUES
    finally:
        consumer.close()
