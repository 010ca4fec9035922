"""The SASL conversation, by PLAIN: its states, its limits, and logging in again."""

import struct
import time

import pytest

from harness.client import BROKER, fetch_topic, succeeded
from harness.connection import frame
from harness.errors import Code
from harness.refusal import refusal
from harness.sasl import PLAIN, SCRAM_256, SCRAM_512, LoginError, plain_message
from harness.security import Login, address_of, gets_in, password_of, refusal_of
from harness.wait import wait_until

MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"
ALICE = plain_message("alice", password_of("alice"))
DELAY_MS, LIFETIME_MS, LIMIT_BYTES = 40, 500, 2000

# As they stand in a properties file, and a user and password that each admits.
JAAS = {
    "LINES": (
        f'{MODULE} required \\\n    username="a" \\\n    password="b" \\\n    user_ann="pw";',
        ("ann", "pw"),
    ),
    "SINGLE": (f"{MODULE} required user_ann='p w;=';", ("ann", "p w;=")),
    "BARE": (f"{MODULE} REQUIRED user_ann=pw-1_x user_b = other ;  ", ("ann", "pw-1_x")),
    "ESCAPES": (f'{MODULE} required user_ann="a\\\\"b\\\\\\\\c";', ("ann", 'a"b\\c')),
    "COMMENTS": (f'/* x */ {MODULE} optional user_ann="/*p*/"; // end', ("ann", "/*p*/")),
    "NAME": (f'{MODULE} required "user_a@b.c"="p\\u00e4ss";', ("a@b.c", "päss")),
}


@pytest.fixture(scope="module")
def prepare(security):
    def add_listeners(node):
        security.secure(node, mechanisms=[PLAIN, SCRAM_512])
        node.settings["connection.failed.authentication.delay.ms"] = DELAY_MS
        node.settings["sasl.server.max.receive.size"] = LIMIT_BYTES
        security.add_listener(node, "OPEN", "PLAINTEXT")
        security.add_listener(node, "TLS", "SASL_SSL")
        brief = {"connections.max.reauth.ms": LIFETIME_MS}
        security.add_listener(node, "BRIEF", "SASL_PLAINTEXT", brief, mechanisms=[PLAIN, SCRAM_512])
        lasting = {"plain.connections.max.reauth.ms": 3_600_000}
        security.add_listener(
            node, "LASTING", "SASL_PLAINTEXT", lasting, mechanisms=[PLAIN, SCRAM_512]
        )
        for name, (text, _) in JAAS.items():
            security.add_listener(node, name, "SASL_PLAINTEXT", {"plain.sasl.jaas.config": text})

    return add_listeners


@pytest.fixture
def fresh(secured):
    """A connection that has not logged in."""
    return secured.client(address=secured.address)


@pytest.fixture
def alice(security):
    return security.login("SASL_PLAINTEXT", "alice")


def is_served(connection):
    return bool(connection.call("Metadata", topics=[]).brokers)


def is_hung_up_on(connection):
    connection.send("Metadata", topics=[])
    return connection.is_closed_without_reply()


# Logging in


@pytest.mark.parametrize("version", [0, 1, 2])
def test_a_login_at_each_version(fresh, version):
    apis = {api.api_key: api for api in succeeded(fresh.call("ApiVersions", 0)).api_keys}
    assert [(apis[key].min_version, apis[key].max_version) for key in (17, 36)] == [(0, 1), (0, 2)]
    handshake = succeeded(fresh.call("SaslHandshake", 1, mechanism=PLAIN))
    assert sorted(handshake.mechanisms) == [PLAIN, SCRAM_512]
    reply = succeeded(fresh.call("SaslAuthenticate", version, auth_bytes=ALICE))
    assert (reply.auth_bytes, reply.session_lifetime_ms) == (b"", 0)
    assert is_served(fresh)


def test_after_a_handshake_of_version_0_messages_have_no_headers(fresh):
    succeeded(fresh.call("SaslHandshake", 0, mechanism=PLAIN))
    fresh.send_bytes(frame(ALICE))
    assert fresh.receive_payload() == b""
    assert is_served(fresh)


def test_and_then_a_failure_is_only_a_closed_connection(fresh):
    succeeded(fresh.call("SaslHandshake", 0, mechanism=PLAIN))
    fresh.send_bytes(frame(plain_message("alice", "wrong")))
    assert fresh.is_closed_without_reply()


def test_scram_works_without_headers_too(fresh, security):
    def exchange(message):
        fresh.send_bytes(frame(message))
        return fresh.receive_payload()

    succeeded(fresh.call("SaslHandshake", 0, mechanism=SCRAM_512))
    security.login("SASL_PLAINTEXT", "alice", SCRAM_512).converse(exchange)
    assert is_served(fresh)


@pytest.mark.parametrize("password", ["alice-secret", "wrong"])
def test_a_request_sent_along_with_the_login_waits_for_its_outcome(fresh, password):
    fresh.send_all(
        fresh.encode("SaslHandshake", 1, {"mechanism": PLAIN}),
        fresh.encode("SaslAuthenticate", 2, {"auth_bytes": plain_message("alice", password)}),
        fresh.encode("Metadata", None, {"topics": []}),
    )
    succeeded(fresh.receive())
    if password == "wrong":
        with pytest.raises(ConnectionError):
            assert fresh.receive().error_code == Code.SASL_AUTHENTICATION_FAILED
            fresh.receive()
    else:
        succeeded(fresh.receive())
        assert fresh.receive().brokers


def test_sasl_runs_inside_tls(secured, security, alice):
    address = address_of(secured, "TLS")
    assert gets_in(address, security.login("SASL_SSL", "alice"))
    assert not gets_in(address, Login(security.authority))
    assert not gets_in(address, security.login("SSL", "admin"))
    assert not gets_in(address, security.login("SASL_SSL", "alice", secret="wrong"))


@pytest.mark.parametrize("listener", JAAS)
def test_jaas_as_users_write_it(secured, listener):
    user, password = JAAS[listener][1]
    address = address_of(secured, listener)
    assert gets_in(address, Login(None, None, PLAIN, user, password))
    assert not gets_in(address, Login(None, None, PLAIN, "alice", password_of("alice")))


# Refusals


def test_a_wrong_password_and_an_unknown_user_look_alike_and_take_a_while(secured):
    replies = []
    for user, password in [("alice", "alice-secre"), ("alice", "alice-secrets"), ("eve", "x")]:
        start_s = time.monotonic()
        replies.append(refusal_of(secured.address, Login(None, None, PLAIN, user, password)))
        assert time.monotonic() - start_s >= DELAY_MS / 1000
    assert replies == [replies[0]] * 3
    assert replies[0].error_code == Code.SASL_AUTHENTICATION_FAILED
    assert replies[0].error_message.startswith("Authentication failed: Invalid username or passw")


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"alice\0alice-secret",
        b"\0alice\0",
        b"\0\0alice-secret",
        ALICE + b"\0",
        ALICE + b"\0more",
        b"admin" + ALICE,
        b"\0username\0admin",
    ],
)
def test_a_malformed_message_or_acting_as_another_is_refused(fresh, message):
    succeeded(fresh.call("SaslHandshake", mechanism=PLAIN))
    reply = fresh.call("SaslAuthenticate", auth_bytes=message)
    assert reply.error_code == Code.SASL_AUTHENTICATION_FAILED
    assert fresh.is_closed_without_reply()


def test_a_user_may_say_that_it_acts_as_itself(fresh):
    succeeded(fresh.call("SaslHandshake", mechanism=PLAIN))
    succeeded(fresh.call("SaslAuthenticate", auth_bytes=b"alice" + ALICE))
    assert is_served(fresh)


@pytest.mark.parametrize("mechanism", [SCRAM_256, "GSSAPI", "plain", ""])
def test_a_mechanism_that_is_not_enabled_gets_those_that_are(fresh, mechanism):
    reply = fresh.call("SaslHandshake", mechanism=mechanism)
    assert reply.error_code == Code.UNSUPPORTED_SASL_MECHANISM
    assert sorted(reply.mechanisms) == [PLAIN, SCRAM_512]
    assert fresh.is_closed_without_reply()


def test_nothing_is_served_before_a_handshake(fresh):
    assert is_hung_up_on(fresh)


def test_nor_is_a_login(fresh):
    with pytest.raises(ConnectionError):  # Kafka hangs up without a word.
        reply = fresh.call("SaslAuthenticate", auth_bytes=ALICE)
        assert reply.error_code == Code.ILLEGAL_SASL_STATE
        fresh.receive_payload()


def test_nothing_is_done_between_the_handshake_and_the_login(secured, fresh):
    succeeded(fresh.call("SaslHandshake", mechanism=PLAIN))
    spec = {"name": "smuggled", "num_partitions": 1, "replication_factor": 1}
    with pytest.raises(ConnectionError):
        (result,) = fresh.call("CreateTopics", topics=[spec]).topics
        assert result.error_code == Code.ILLEGAL_SASL_STATE
        fresh.receive_payload()
    secured.client().settle()
    assert secured.client().metadata("smuggled").error_code == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_a_second_handshake_before_the_login_is_refused(fresh):
    succeeded(fresh.call("SaslHandshake", mechanism=PLAIN))
    assert fresh.call("SaslHandshake", mechanism=PLAIN).error_code == Code.ILLEGAL_SASL_STATE
    assert fresh.is_closed_without_reply()


def test_a_login_without_a_handshake_on_a_served_connection_changes_nothing(secured, alice):
    client = secured.client(alice)
    assert client.call("SaslAuthenticate", auth_bytes=ALICE).error_code == Code.ILLEGAL_SASL_STATE
    assert is_served(client)


def test_a_listener_without_sasl_says_so_and_goes_on(secured):
    client = secured.client(address=address_of(secured, "OPEN"))
    reply = client.call("SaslHandshake", mechanism=PLAIN)
    assert (reply.error_code, reply.mechanisms) == (Code.ILLEGAL_SASL_STATE, [])
    assert client.call("SaslAuthenticate", auth_bytes=ALICE).error_code == Code.ILLEGAL_SASL_STATE
    assert is_served(client)


@pytest.mark.parametrize("has_shaken_hands", [False, True])
def test_a_frame_over_the_limit_is_refused_by_its_size_alone(fresh, has_shaken_hands):
    if has_shaken_hands:
        succeeded(fresh.call("SaslHandshake", mechanism=PLAIN))
    fresh.send_bytes(struct.pack(">i", LIMIT_BYTES + 1))
    assert fresh.is_closed_without_reply()


def test_that_limit_ends_with_the_login(secured, alice):
    client = secured.client(alice)
    assert client.append(client.create_topic(), [bytes(10 * LIMIT_BYTES)]) == 0


def test_passwords_are_in_no_reply_or_log(secured, security):
    assert not gets_in(secured.address, security.login("SASL_PLAINTEXT", secret="typo-secret"))
    configs = secured.client().configs(BROKER, str(secured.id))
    assert configs["listener.name.client.plain.sasl.jaas.config"].is_sensitive
    assert "-secret" not in secured.log()
    assert "-secret" not in str(configs)


@pytest.mark.klamm_only("it is about Klamm's messages")
@pytest.mark.parametrize(
    "text",
    [
        None,
        f'{MODULE} required user_a="the-secret"',
        f'{MODULE} user_a="the-secret";',
        f'{MODULE} required user_a="the-secret;',
        f"{MODULE} required user_a the-secret;",
        'com.example.OwnLoginModule required user_a="the-secret";',
    ],
)
@pytest.mark.full
def test_jaas_that_cannot_work_stops_start_up(new_node, security, text):
    node = security.secure(new_node())
    node.settings["listener.name.client.plain.sasl.jaas.config"] = text
    assert "sasl.jaas.config" in refusal(node)
    assert "the-secret" not in node.log()


# Logging in again


def lasting(node, login):
    client = node.client(address=address_of(node, "LASTING"))
    return client, login.authenticate(client).session_lifetime_ms


def test_the_reply_says_how_long_a_session_lasts_by_that_mechanism(secured, security, alice):
    assert lasting(secured, alice)[1] == 3_600_000
    assert lasting(secured, security.login("SASL_PLAINTEXT", "alice", SCRAM_512))[1] == 0


def test_a_session_that_is_not_renewed_ends(secured, alice):
    start_s = time.monotonic()
    client = secured.client(alice, address_of(secured, "BRIEF"))
    with pytest.raises(ConnectionError):
        wait_until(lambda: not is_served(client), "the session to end")
    assert time.monotonic() - start_s >= LIFETIME_MS / 1000


@pytest.mark.full
def test_a_session_is_renewed_even_after_its_end_if_it_was_idle(secured, alice):
    address = address_of(secured, "BRIEF")
    idle, witness = secured.client(alice, address), secured.client(alice, address)
    with pytest.raises(ConnectionError):
        wait_until(lambda: not is_served(witness), "the later session to end")
    assert alice.authenticate(idle).session_lifetime_ms == LIFETIME_MS
    assert is_served(idle)


def test_a_renewal_takes_its_turn_behind_a_waiting_fetch(secured, alice):
    client, _ = lasting(secured, alice)
    wanted = [fetch_topic(secured.client().create_topic(), {0: 0})]
    client.send("Fetch", topics=wanted, min_bytes=1, max_wait_ms=100)
    client.send("SaslHandshake", mechanism=PLAIN)
    assert client.receive().responses
    succeeded(client.receive())
    succeeded(client.call("SaslAuthenticate", auth_bytes=ALICE))
    assert is_served(client)


@pytest.mark.parametrize(
    "change", [{"user": "bob"}, {"secret": "wrong"}, {"mechanism": SCRAM_512}], ids=str
)
def test_a_renewal_must_be_the_same_login(secured, security, alice, change):
    client, _ = lasting(secured, alice)
    with pytest.raises(ConnectionError) as failure:
        security.login("SASL_PLAINTEXT", **{"user": "alice"} | change).authenticate(client)
    if isinstance(failure.value, LoginError):
        assert failure.value.reply.error_code == Code.SASL_AUTHENTICATION_FAILED
    assert client.is_closed_without_reply()


def test_nothing_is_served_in_the_middle_of_a_renewal(secured, alice):
    client, _ = lasting(secured, alice)
    succeeded(client.call("SaslHandshake", mechanism=PLAIN))
    with pytest.raises(ConnectionError):
        assert not is_served(client)
        client.receive_payload()
