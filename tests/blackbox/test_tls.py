"""TLS listeners: their stores, what they ask of clients, and replacing certificates."""

import dataclasses
import random
import re
import socket
import ssl
import subprocess

import pytest

from harness import batches
from harness.certificates import LOOPBACK, STORE_PASSWORD, Authority, Identity, inline
from harness.cli import Cli
from harness.client import BROKER, fetch_topic, fetched_partitions, succeeded
from harness.connection import Connection
from harness.errors import Code
from harness.refusal import refusal
from harness.security import Login, address_of, gets_in, write_properties
from harness.wait import wait_for_value

KEY_PASSWORD = "key-secret"
STORES = ("PEM", "ENCRYPTED", "INLINE", "INLINE_ENCRYPTED", "PKCS12", "RSA", "CHAIN")
RENEWED = ("MOVED", "REWRITTEN", "KEPT")
CHACHA = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"


@pytest.fixture(scope="module")
def stranger(security):
    """An authority that the broker does not trust, though it has the same name."""
    return Authority(security.folder, security.authority.subject)


@pytest.fixture(scope="module")
def identities(security):
    """What each listener that has a certificate of its own should show."""
    authority = security.authority
    found = {name: authority.issue(f"CN={name}", LOOPBACK) for name in STORES + RENEWED}
    found["RSA"] = authority.issue("CN=RSA", LOOPBACK, kind="RSA")
    found["CHAIN"] = Authority(security.folder, "CN=Between", authority).issue("CN=End", LOOPBACK)
    found["ELSEWHERE"] = authority.issue("CN=127.0.0.1", ["elsewhere.invalid"])
    return found


def inline_settings(identity, password=None):
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": inline(identity.key_pem(password)),
        "ssl.keystore.certificate.chain": inline(identity.chain_pem()),
        "ssl.key.password": password,
    }


@pytest.fixture(scope="module")
def prepare(security, identities):
    def add_listeners(node):
        authority = security.authority
        required = {"ssl.client.auth": "required"}
        listeners = {name: each.keystore_settings() for name, each in identities.items()} | {
            "ENCRYPTED": {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": identities["ENCRYPTED"].pem_store(KEY_PASSWORD),
                "ssl.key.password": KEY_PASSWORD,
            },
            "INLINE": inline_settings(identities["INLINE"]),
            "INLINE_ENCRYPTED": inline_settings(identities["INLINE_ENCRYPTED"], KEY_PASSWORD),
            "PKCS12": {
                "ssl.keystore.type": "PKCS12",
                "ssl.keystore.location": identities["PKCS12"].pkcs12_store(),
                "ssl.keystore.password": STORE_PASSWORD,
            },
            "NONE": {},
            "REQUESTED": {"ssl.client.auth": "requested", **authority.truststore_settings()},
            "REQUIRED": required | authority.truststore_settings(),
            "TRUST_INLINE": required
            | {
                "ssl.truststore.type": "PEM",
                "ssl.truststore.certificates": inline(
                    Authority(security.folder, "CN=Another").chain_pem() + authority.chain_pem()
                ),
            },
            "TRUST_PKCS12": required
            | {
                "ssl.truststore.type": "PKCS12",
                "ssl.truststore.location": authority.pkcs12_truststore(),
                "ssl.truststore.password": STORE_PASSWORD,
            },
            "TRUST_SINGLE": required
            | {
                "ssl.truststore.type": "PEM",
                "ssl.truststore.certificates": inline(authority.issue("CN=One").chain_pem()),
            },
            "RETRUSTED": required | authority.truststore_settings(),
            "OLD": {"ssl.enabled.protocols": "TLSv1.2", "ssl.cipher.suites": CHACHA},
            "NEW": {
                "ssl.enabled.protocols": "TLSv1.3",
                "ssl.cipher.suites": "TLS_AES_128_GCM_SHA256",
            },
        }
        # Not as ssl.keystore.location, beside which no listener may have inline keys.
        usual = security.node_identity.keystore_settings()
        node.settings["num.network.threads"] = (
            4 if node.is_klamm else 1
        )  # Kafka's are per listener.
        for name, settings in listeners.items():
            store = {} if "ssl.keystore.type" in settings else usual
            security.add_listener(node, name, "SSL", {"ssl.client.auth": None} | store | settings)

    return add_listeners


@pytest.fixture
def anonymous(security):
    return Login(security.authority)


def shown(node, listener, login):
    client = node.client(login, address_of(node, listener))
    succeeded(client.call("ApiVersions", 0))
    return client.socket.getpeercert(binary_form=True)


def up_to(login, version, ciphers=None):
    login = dataclasses.replace(login)
    login.tls.minimum_version = login.tls.maximum_version = version
    if ciphers:
        login.tls.set_ciphers(ciphers)
    return login


# Stores


@pytest.mark.parametrize("listener", STORES)
def test_a_listener_shows_the_certificate_of_its_own_store(
    secured, identities, anonymous, listener
):
    assert shown(secured, listener, anonymous) == identities[listener].der


def test_metadata_gives_the_address_of_the_listener_that_was_asked(secured, anonymous):
    address = address_of(secured, "PEM")
    (broker,) = secured.client(anonymous, address).call("Metadata", topics=[]).brokers
    assert f"{broker.host}:{broker.port}" == address


def test_keys_and_passwords_are_in_no_reply_or_log(secured, identities):
    configs = secured.client().configs(BROKER, str(secured.id))
    assert configs["listener.name.pkcs12.ssl.keystore.password"].is_sensitive
    assert configs["listener.name.inline.ssl.keystore.key"].is_sensitive
    for secret in (STORE_PASSWORD, KEY_PASSWORD, identities["INLINE"].key_pem().splitlines()[2]):
        assert secret not in str(configs) + secured.log()


@pytest.mark.klamm_only("Kafka reads JKS")
@pytest.mark.full
def test_a_jks_store_gets_the_command_that_converts_it(new_node, security, anonymous):
    node = security.secure(new_node(), "SSL")
    store = security.node_identity.jks_store()
    node.settings |= {
        "ssl.keystore.type": None,
        "ssl.keystore.location": store,
        "ssl.keystore.password": STORE_PASSWORD,
    }
    line = refusal(node)
    assert "keytool -importkeystore" in line
    assert str(store) in line
    assert STORE_PASSWORD not in node.log()


@pytest.mark.full
def test_general_settings_fill_in_a_listeners_and_jks_may_mean_pkcs12(
    new_node, security, anonymous
):
    """keytool has written PKCS12 since Java 9, whatever the file is called."""
    node = security.secure(new_node(), "SSL")
    node.settings |= {
        "ssl.keystore.type": None,
        "ssl.keystore.location": security.node_identity.pkcs12_store(),
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.key.password": STORE_PASSWORD,
        "ssl.truststore.type": None,
        "ssl.truststore.location": security.authority.pkcs12_truststore(),
        "ssl.truststore.password": STORE_PASSWORD,
    }
    own = security.authority.issue("CN=own", LOOPBACK)
    security.add_listener(node, "OWN", "SSL", {"ssl.keystore.location": own.pkcs12_store()})
    node.start().client().create_topic()
    assert not gets_in(node.address, anonymous)
    assert shown(node, "CLIENT", node.login) == security.node_identity.der
    assert shown(node, "OWN", node.login) == own.der


@pytest.mark.klamm_only("it is about Klamm's messages")
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("missing", "the-store"),
        ("text", "no certificate"),
        ("no key", "no private key"),
        ("other key", "cannot be used together"),
        ("password", "ssl.keystore.password"),
        ("key", "ssl.key.password"),
    ],
)
@pytest.mark.full
def test_a_store_that_cannot_work_stops_start_up(new_node, security, tmp_path, fault, said):
    node, identity = security.secure(new_node(), "SSL"), security.node_identity
    store = tmp_path / "the-store"
    contents = {
        "text": b"nothing of the kind\n",
        "no key": identity.chain_pem().encode(),
        "other key": (security.authority.key_pem() + identity.chain_pem()).encode(),
        "password": identity.pkcs12_store().read_bytes(),
        "key": identity.pem_store(KEY_PASSWORD).read_bytes(),
    }
    if fault in contents:
        store.write_bytes(contents[fault])
    node.settings["ssl.keystore.location"] = store
    if fault == "password":
        node.settings |= {"ssl.keystore.type": "PKCS12", "ssl.keystore.password": "wrong-secret"}
    if fault == "key":
        node.settings["ssl.key.password"] = "wrong-secret"
    line = refusal(node)
    assert "ssl.keystore.location" in line
    assert said in line
    assert "wrong-secret" not in node.log()


# Clients' certificates


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(
    ("listener", "admitted"),
    [
        ("NONE", {"nobody", "trusted", "chained", "forged", "expired", "self-signed"}),
        ("REQUESTED", {"nobody", "trusted", "chained"}),
        ("REQUIRED", {"trusted", "chained"}),
        ("TRUST_INLINE", {"trusted", "chained"}),
        ("TRUST_PKCS12", {"trusted", "chained"}),
    ],
)
def test_whom_a_listener_admits(secured, security, stranger, listener, admitted, version):
    authority = security.authority
    clients = {
        "nobody": None,
        "trusted": authority.issue("CN=alice"),
        "chained": Authority(security.folder, "CN=Between", authority).issue("CN=alice"),
        "forged": stranger.issue("CN=alice"),
        "expired": authority.issue("CN=alice", days=-1),
        "self-signed": Identity(security.folder, "CN=alice"),
    }
    address = address_of(secured, listener)
    logins = {name: up_to(Login(authority, each), version) for name, each in clients.items()}
    assert {name for name, login in logins.items() if gets_in(address, login)} == admitted


def authorities_named(node, listener):
    """What the listener's request for a certificate lists."""
    command = ["openssl", "s_client", "-nameopt", "RFC2253", "-connect", address_of(node, listener)]
    said = subprocess.run(command, input="", capture_output=True, text=True, timeout=60).stdout
    assert "Server certificate" in said
    _, _, names = said.partition("Acceptable client certificate CA names\n")
    return set(re.findall(r"^CN=.*", names, re.MULTILINE))


def test_a_listener_names_the_authorities_that_a_client_may_choose_by(secured, security):
    subject = security.authority.subject
    assert authorities_named(secured, "REQUESTED") == {subject}
    assert authorities_named(secured, "NONE") == set()


@pytest.mark.klamm_only("Kafka 4.4 names only one of an inline store's")
def test_a_listener_names_every_authority_of_its_store(secured, security):
    assert authorities_named(secured, "TRUST_INLINE") == {security.authority.subject, "CN=Another"}


@pytest.mark.klamm_only("Kafka names it, and a client then withholds the very certificate")
def test_a_listener_that_trusts_a_single_certificate_names_no_authority(secured):
    assert authorities_named(secured, "TRUST_SINGLE") == set()


# Protocols


def test_only_the_enabled_protocols_and_suites_are_spoken(secured, anonymous):
    v12, v13 = (up_to(anonymous, v) for v in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3))
    old, new = address_of(secured, "OLD"), address_of(secured, "NEW")
    assert secured.client(anonymous, address_of(secured, "NONE")).socket.version() == "TLSv1.3"
    assert secured.client(anonymous, old).socket.cipher()[0] == "ECDHE-ECDSA-CHACHA20-POLY1305"
    assert secured.client(anonymous, new).socket.cipher()[0] == "TLS_AES_128_GCM_SHA256"
    assert [gets_in(old, v12), gets_in(old, v13)] == [True, False]
    assert [gets_in(new, v12), gets_in(new, v13)] == [False, True]
    assert not gets_in(old, up_to(anonymous, ssl.TLSVersion.TLSv1_2, "ECDHE+AESGCM"))


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
def test_tls_1_1_is_refused(secured, anonymous):
    login = up_to(anonymous, ssl.TLSVersion.TLSv1_1, "ALL:@SECLEVEL=0")
    with pytest.raises(ssl.SSLError, match="TLSV1_ALERT_PROTOCOL_VERSION"):
        secured.client(login, address_of(secured, "NONE"))


def test_plaintext_at_a_tls_port_gets_no_reply(secured, anonymous):
    address = address_of(secured, "NONE")
    with Connection(address) as connection:
        connection.send("ApiVersions", 0)
        received = b""
        while not connection.is_closed_without_reply():
            received += connection.socket.recv(4096)
    assert received[:1] in (b"", b"\x15")  # At most an alert.
    assert len(received) <= 7
    assert gets_in(address, anonymous)


def test_tls_at_a_plaintext_port_is_hung_up_on(secured, anonymous):
    assert not gets_in(secured.address, anonymous)


def test_handshakes_that_stall_hold_up_nobody(secured, anonymous):
    address = address_of(secured, "NONE")
    for _ in range(16):
        secured.client(address=address).send_bytes(b"\x16\x03\x01\x02\x00\x01")
    assert gets_in(address, anonymous)


# Traffic


def test_requests_may_be_cut_into_records_anywhere(secured, anonymous):
    client = secured.client(anonymous, address_of(secured, "NONE"))
    client.send_all(*(client.encode("Metadata", None, {"topics": []}) for _ in range(2000)))
    assert all(client.receive().brokers for _ in range(2000))
    request = client.encode("ApiVersions", 0)
    for byte in request.frame:
        client.send_bytes(bytes([byte]))
    assert client.receive(request).api_keys


def test_large_fetches_reach_a_slow_reader_whole(secured, anonymous):
    address = address_of(secured, "NONE")
    writer, topic = secured.client(anonymous, address), secured.client().create_topic()
    values = [random.Random(n).randbytes(900_000) for n in range(12)]
    for value in values:
        writer.append(topic, [value])

    def narrow(connection):
        connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        anonymous(connection)

    slow = secured.client(narrow, address)
    wanted = [fetch_topic(topic, {0: 0}, partition_max_bytes=1 << 24)]
    slow.send_all(*(slow.encode("Fetch", None, {"topics": wanted}) for _ in range(2)))
    assert writer.read_values(topic) == values
    for _ in range(2):
        (partition,) = fetched_partitions(slow.receive())
        assert [record.value for record in batches.records_of(partition.batches)] == values


def test_a_reader_may_vanish_in_the_middle_of_a_reply(secured, anonymous):
    address = address_of(secured, "NONE")
    writer, topic = secured.client(anonymous, address), secured.client().create_topic()
    for _ in range(8):
        writer.append(topic, [bytes(900_000)])
    for _ in range(4):
        with Connection(address, login=anonymous) as reader:
            reader.send("Fetch", topics=[fetch_topic(topic, {0: 0}, partition_max_bytes=1 << 24)])
            assert reader.socket.recv(100)
    assert len(writer.read_values(topic)) == 8


# Replacing stores


def alter(node, listener, key, value):
    config = {f"listener.name.{listener.lower()}.{key}": value}
    return node.client().incremental_alter_configs(BROKER, str(node.id), config)


def test_a_store_at_a_new_path_serves_new_connections(secured, security, anonymous):
    before = secured.client(anonymous, address_of(secured, "MOVED"))
    renewed = security.authority.issue("CN=MOVED", LOOPBACK)
    succeeded(alter(secured, "MOVED", "ssl.keystore.location", renewed.pem_store()))
    wait_for_value(lambda: shown(secured, "MOVED", anonymous) == renewed.der, True)
    assert before.call("Metadata", topics=[]).brokers
    assert shown(secured, "NONE", anonymous) == security.node_identity.der


@pytest.mark.full
def test_naming_the_same_path_reads_it_again(secured, security, anonymous):
    path = secured.settings["listener.name.rewritten.ssl.keystore.location"]
    for _ in range(2):  # The second time, not even the dynamic setting changes.
        renewed = security.authority.issue("CN=REWRITTEN", LOOPBACK)
        renewed.pem_store().replace(path)
        succeeded(alter(secured, "REWRITTEN", "ssl.keystore.location", path))
        wait_for_value(lambda: shown(secured, "REWRITTEN", anonymous), renewed.der, 10)


@pytest.mark.parametrize("fault", ["missing", "text", "no key"])
@pytest.mark.full
def test_a_bad_store_is_refused_and_the_old_one_stays(
    secured, identities, anonymous, tmp_path, fault
):
    store = tmp_path / "store.pem"
    if fault != "missing":
        store.write_text("nothing" if fault == "text" else identities["KEPT"].chain_pem())
    result = alter(secured, "KEPT", "ssl.keystore.location", store)
    assert result.error_code in (Code.INVALID_REQUEST, Code.INVALID_CONFIG)
    secured.client().settle()
    entry = secured.client().configs(BROKER, "1")["listener.name.kept.ssl.keystore.location"]
    assert entry.value == secured.settings[entry.name]
    assert shown(secured, "KEPT", anonymous) == identities["KEPT"].der


@pytest.mark.full
def test_a_new_truststore_changes_who_is_admitted(secured, security):
    address, successor = address_of(secured, "RETRUSTED"), Authority(security.folder, "CN=Next")
    newcomer = Login(security.authority, successor.issue("CN=alice"))
    assert not gets_in(address, newcomer)
    succeeded(alter(secured, "RETRUSTED", "ssl.truststore.location", successor.file))
    wait_for_value(lambda: gets_in(address, newcomer), True)
    assert not gets_in(address, security.login("SSL"))


# Klamm's own client


@pytest.fixture
def command(secured, pytestconfig, tmp_path):
    def run(listener, properties, status=0):
        cli = Cli(pytestconfig.getoption("klamm"), address_of(secured, listener))
        path = write_properties(tmp_path / "client.properties", properties)
        return cli.run("topics", "list", "--command-config", path, status=status).stderr.decode()

    return run


@pytest.mark.klamm_only("it is about Klamm's client")
@pytest.mark.full
def test_the_client_checks_the_host_name_unless_told_not_to(command, anonymous):
    command("NONE", anonymous.properties())
    assert "mismatch" in command("ELSEWHERE", anonymous.properties(), status=1)
    command("ELSEWHERE", anonymous.properties() | {"ssl.endpoint.identification.algorithm": ""})


@pytest.mark.klamm_only("it is about Klamm's client")
@pytest.mark.full
def test_the_client_trusts_only_its_truststore(command, stranger):
    unchecked = {"ssl.endpoint.identification.algorithm": ""}
    for properties in (Login(stranger).properties(), {"security.protocol": "SSL"}):
        assert "certificate" in command("NONE", properties | unchecked, status=1)


@pytest.mark.klamm_only("it is about Klamm's client")
@pytest.mark.full
def test_the_client_shows_its_certificate_from_any_store(command, security, anonymous):
    identity = security.authority.issue("CN=alice")
    from_pkcs12 = {
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": identity.pkcs12_store(),
        "ssl.keystore.password": STORE_PASSWORD,
    }
    inlined = inline_settings(identity, KEY_PASSWORD)
    for store in (identity.keystore_settings(), from_pkcs12, inlined):
        command("REQUIRED", anonymous.properties() | store)
    assert "certificate" in command("REQUIRED", anonymous.properties(), status=1)
