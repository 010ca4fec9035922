"""Who gets into a worker's REST API, and how workers reach one another: TLS and logins."""

import contextlib
import json
import socket
import ssl
import time

import pytest

from harness import kafka
from harness.certificates import LOOPBACK, STORE_PASSWORD, Authority
from harness.client import unique_name
from harness.connect import (
    Pipeline,
    Worker,
    basic,
    connector_path,
    file_sink,
    http_request,
    write_properties,
)
from harness.connection import split_address
from harness.security import Login, jaas, password_of
from harness.wait import wait_for_value, wait_until

PACKAGE = "org.apache.kafka.connect.rest.basic.auth.extension"
EXTENSION = f"{PACKAGE}.BasicAuthSecurityRestExtension"
JAAS_KEY = "java.security.auth.login.config"
HTTPS = "listeners.https."
USERS = "alice: secret\r\nbob=a:b c\r\n"
ALICE = basic("alice", "secret")

own = pytest.mark.klamm_only("it is about Klamm's own settings and messages")


def stores(identity, authority, prefix=HTTPS):
    """In PKCS12, since Kafka's worker takes no PEM for its REST API."""
    found = {
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": identity.pkcs12_store(),
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.key.password": STORE_PASSWORD,
        "ssl.truststore.type": "PKCS12",
        "ssl.truststore.location": authority.pkcs12_truststore(),
        "ssl.truststore.password": STORE_PASSWORD,
    }
    return {prefix + key: str(value) for key, value in found.items()}


def use_tls(worker, security, identity=None, prefix=HTTPS):
    worker.settings["listeners"] = f"https://{worker.id}"
    worker.settings |= stores(identity or security.node_identity, security.authority, prefix)
    worker.settings[prefix + "ssl.client.auth"] = "required"
    worker.tls = security.login("SSL").tls
    return worker


def jaas_file(folder, users=USERS):
    (folder / "users").write_text(users)
    module = f'{PACKAGE}.PropertyFileLoginModule required\n  file="{folder / "users"}";'
    (folder / "jaas.conf").write_text(f"KafkaConnect {{\n  {module}\n}};\n")
    return folder / "jaas.conf"


def use_logins(worker, users=USERS):
    """As Kafka's users do it. Returns the environment to start it with."""
    worker.settings["rest.extension.classes"] = EXTENSION
    worker.login = ALICE
    return {"KAFKA_OPTS": f"-Xss1m -D{JAAS_KEY}={jaas_file(worker.folder, users)} -Da=b"}


def status_at(address, tls, headers=ALICE, path="/connectors"):
    """None if there is no answer in HTTP."""
    try:
        return http_request(address, "GET", path, None, headers, tls).status
    except (ConnectionRefusedError, TimeoutError):
        raise
    except Exception:
        return None


def certificate_at(address, tls):
    host, port = split_address(address)
    with tls.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as link:
        return link.getpeercert(binary_form=True)


def refusal_to_start(worker, env=None):
    worker.launch(env=env)
    assert worker.wait_for_exit() == 1
    return worker.log()


def idle_sink(folder):
    return file_sink(folder / "out", unique_name("topic"))


@pytest.fixture(scope="module")
def guarded(program, tmp_path_factory, shared_nodes, security):
    """It asks for a certificate and for a login."""
    with Worker(program, tmp_path_factory.mktemp("worker"), shared_nodes.get({}).address) as worker:
        yield use_tls(worker, security).start(env=use_logins(worker))


# TLS


def test_only_a_client_with_a_trusted_certificate_gets_in(guarded, security, tmp_path):
    authority = security.authority
    assert status_at(guarded.id, Login(authority, authority.issue("CN=ann")).tls) == 200
    for identity in (
        None,
        Authority(tmp_path, "CN=Another").issue("CN=ann"),
        authority.issue("CN=ann", days=-1),
    ):
        assert status_at(guarded.id, Login(authority, identity).tls) is None
    assert status_at(guarded.id, None) is None
    assert status_at(guarded.id, guarded.tls) == 200


def test_large_bodies_cross_in_both_directions_and_a_location_is_https(guarded, tmp_path):
    config = idle_sink(tmp_path) | {"padding": "".join(map(str, range(150_000)))}
    reply = guarded.call("POST", "/connectors", {"name": "large", "config": config})
    assert reply.status == 201 and reply.json["config"] == config | {"name": "large"}
    assert reply.headers["location"] == f"https://{guarded.id}/connectors/large"
    guarded.delete("large")


@own
def test_connections_that_never_shake_hands_keep_nobody_out(guarded):
    with contextlib.ExitStack() as stack:
        address = split_address(guarded.id)
        idle = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(300)]
        assert status_at(guarded.id, guarded.tls) == 200
        assert idle[0].recv(1) == b""


@own
@pytest.mark.full
def test_requests_sent_at_once_are_all_answered_to_a_client_that_reads_late(guarded):
    host, port = split_address(guarded.id)
    path = "/connector-plugins/PostgresqlSource/config"
    request = f"GET {path} HTTP/1.1\r\nHost: a\r\nAuthorization: {ALICE['Authorization']}\r\n"
    body = guarded.request("GET", path).body
    plain = socket.socket()
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    plain.connect((host, port))
    with guarded.tls.wrap_socket(plain, server_hostname=host) as link:
        link.sendall((f"{request}\r\n" * 199 + f"{request}Connection: close\r\n\r\n").encode())
        assert len(body) > 2000 and link.makefile("rb").read().count(body) == 200


@pytest.mark.full
def test_keys_without_the_prefix_count_only_while_none_has_it(broker, new_worker, security):
    worker = use_tls(new_worker(broker.address), security, prefix="").start()
    anonymous = Login(security.authority).tls
    assert certificate_at(worker.id, worker.tls) == security.node_identity.der
    assert status_at(worker.id, anonymous) is None

    other = security.authority.issue("CN=other", LOOPBACK)
    worker.settings |= stores(other, security.authority)
    worker.restart()
    assert certificate_at(worker.id, anonymous) == other.der
    assert status_at(worker.id, anonymous) == 200
    assert not worker.is_klamm or "ssl.client.auth is ignored" in worker.log()
    assert "no such setting" not in worker.log()


@pytest.mark.full
def test_admin_listeners_have_stores_of_their_own(broker, new_worker, security):
    worker = use_tls(new_worker(broker.address), security)
    admin, identity = worker.reserve_port().address, security.authority.issue("CN=a", LOOPBACK)
    worker.settings["admin.listeners"] = f"https://{admin}"
    worker.settings |= stores(identity, security.authority, "admin." + HTTPS)
    worker.start(env=use_logins(worker))
    assert certificate_at(admin, worker.tls) == identity.der
    assert status_at(admin, worker.tls, path="/admin/loggers") == 200
    assert status_at(worker.id, worker.tls, path="/admin/loggers") == 404
    if worker.is_klamm:  # Kafka's extensions do not cover these.
        assert status_at(admin, worker.tls, {}, "/admin/loggers") == 401


@own
@pytest.mark.full
def test_a_replaced_store_is_used_and_a_broken_one_is_not(broker, new_worker, security):
    worker = new_worker(broker.address)
    store = security.node_identity.pem_store()
    worker.settings |= {
        "listeners": f"https://{worker.id}",
        HTTPS + "ssl.keystore.location": str(store),
        HTTPS + "ssl.enabled.protocols": "TLSv1.3",
    }
    worker.tls = Login(security.authority).tls
    worker.start()
    assert json.loads(worker.ready_file.read_text())["url"] == f"https://{worker.id}"
    old = Login(security.authority).tls
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    assert status_at(worker.id, old) is None

    renewed = security.authority.issue("CN=renewed", LOOPBACK)
    renewed.pem_store().replace(store)
    wait_for_value(lambda: certificate_at(worker.id, worker.tls), renewed.der)
    store.write_text("half written")
    wait_until(lambda: "keep their last certificates" in worker.log(), "the complaint")
    assert certificate_at(worker.id, worker.tls) == renewed.der


# Logins


@pytest.mark.parametrize("login", [ALICE, basic("bob", "a:b c")])
def test_each_user_gets_in(guarded, login):
    assert status_at(guarded.id, guarded.tls, login) == 200


@pytest.mark.parametrize(
    "login",
    [
        {},
        basic("alice", "secre"),
        basic("alice", "a:b c"),
        basic("mallory", "secret"),
        basic("", ""),
        basic("alice", "secret\0"),
        {"Authorization": ALICE["Authorization"].replace("Basic", "Bearer")},
        {"Authorization": "Basic"},
    ],
)
def test_anything_else_is_refused_alike_and_changes_nothing(guarded, login, tmp_path):
    body = json.dumps({"name": "never", "config": idle_sink(tmp_path)}).encode()
    headers = login | {"Content-Type": "application/json"}
    reply = http_request(guarded.id, "POST", "/connectors", body, headers, guarded.tls)
    assert (reply.status, reply.body) == (401, b"User cannot access the resource.")
    assert "never" not in guarded.get("/connectors")


@own
@pytest.mark.full
def test_every_route_asks_for_a_login(guarded):
    table = (kafka.ROOT / "src/connect/rest/routes.def").read_text()
    routes = [line.split('"')[1:4:2] for line in table.splitlines() if line.startswith("ROUTE")]
    assert ["GET", "health"] in routes
    for probe, answer in (("healthz", b"ok\n"), ("readyz", b"ready\n")):
        routes.remove(["GET", probe])
        assert http_request(guarded.id, "GET", f"/{probe}", tls=guarded.tls).body == answer
    for method, path in [*routes, ("OPTIONS", "connectors"), ("GET", "nothing")]:
        target = "/" + path.replace("*", "a").replace("#", "0")
        reply = http_request(guarded.id, method, target, tls=guarded.tls)
        assert reply.status == 401 and reply.headers["www-authenticate"].startswith("Basic ")


@own
def test_a_failure_is_answered_late_and_logged_without_what_was_typed(guarded):
    for login in (basic("alice", "hunter2"), basic("hunter2", "x")):
        began = time.monotonic()
        assert status_at(guarded.id, guarded.tls, login) == 401
        assert time.monotonic() - began >= 0.099
    assert "failed: the password is wrong for alice" in guarded.log()
    assert "an HTTP login from 127.0.0.1:" in guarded.log() and "hunter2" not in guarded.log()


@own
@pytest.mark.full
@pytest.mark.parametrize("key", ["rest.basic.auth.file", JAAS_KEY])
def test_a_setting_names_the_users_and_a_delay_holds_up_nothing_else(broker, new_worker, key):
    worker = new_worker(broker.address, {"connection.failed.authentication.delay.ms": 600_000})
    path = jaas_file(worker.folder)
    if key == JAAS_KEY:
        worker.settings |= {key: str(path), "rest.extension.classes": EXTENSION}
    else:
        worker.settings[key] = str(worker.folder / "users")
    worker.login = ALICE
    worker.start(env={"KAFKA_OPTS": f"-D{JAAS_KEY}=/a/brokers/own"})
    assert status_at(worker.id, None, {}) == 401
    with socket.create_connection(split_address(worker.id)) as guess:
        guess.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nAuthorization: Basic YTpi\r\n\r\n")
        wait_until(lambda: "there is no such user" in worker.log(), "the guess to be judged")
        assert status_at(worker.id, None) == 200
        with pytest.raises(BlockingIOError):
            guess.recv(1, socket.MSG_DONTWAIT)
        worker.stop()


@pytest.mark.full
def test_the_jaas_file_also_logs_in_the_workers_and_the_connectors_clients(
    new_node, new_worker, security, tmp_path
):
    node = security.secure(new_node(), "SASL_PLAINTEXT").start()
    worker = new_worker(node.address)
    for prefix in ("", "producer.", "consumer.", "admin."):
        worker.settings[prefix + "security.protocol"] = "SASL_PLAINTEXT"
        worker.settings[prefix + "sasl.mechanism"] = "PLAIN"
    env = use_logins(worker)
    with (worker.folder / "jaas.conf").open("a") as file:
        file.write(
            f"KafkaClient {{ {jaas('PLAIN', username='bob', password=password_of('bob'))} }};"
        )
    pipeline = Pipeline(node.client(), tmp_path).create(worker.start(env=env))
    pipeline.write()
    pipeline.wait_until_copied()


MODULE = f"{PACKAGE}.PropertyFileLoginModule required"
BY_JAAS = {"rest.extension.classes": EXTENSION, JAAS_KEY: "given"}
BY_FILE = {"rest.basic.auth.file": "given"}
BY_TLS = {"listeners": "https://127.0.0.1:0"}


@own
@pytest.mark.full
@pytest.mark.parametrize(
    ("settings", "contents", "complaint"),
    [
        ({"rest.extension.classes": EXTENSION}, b"", "but there are no users"),
        ({"rest.extension.classes": "com.example.Auth"}, b"", "cannot load Java classes"),
        (BY_JAAS, b"KafkaClient {};", "given: it has no section KafkaConnect"),
        (BY_JAAS, f"KafkaConnect {{ {MODULE}; }};".encode(), "needs the option file"),
        (BY_JAAS, f"KafkaConnect {{ {MODULE} file=a; Ldap required; }};".encode(), "alone"),
        (BY_JAAS, f"KafkaConnect {{ {MODULE} file=absent; }};".encode(), "cannot open absent"),
        (BY_FILE, b"# nobody\n", "given has no users"),
        (BY_FILE, b"ann=a\nhunter2\n", "given:2: expected USER=PASSWORD"),
        ({"rest.basic.auth.file": ""}, b"", "expected a file of users"),
        (BY_TLS, b"", "ssl.keystore.location: a TLS listener needs this"),
        (BY_TLS | {HTTPS + "ssl.keystore.location": "given"}, b"\xfe\xed\xfe\xed", "keytool -im"),
        ({"rest.advertised.listener": "https"}, b"", "the protocol of one of `listeners`"),
    ],
)
def test_a_worker_does_not_start_less_guarded_than_it_was_told(
    broker, new_worker, settings, contents, complaint
):
    worker = new_worker(broker.address, settings)
    (worker.folder / "given").write_bytes(contents)
    log = refusal_to_start(worker)
    assert complaint in log and "hunter2" not in log


# Between workers


@pytest.fixture
def pair(broker, new_worker):
    """The one that is started first leads."""
    group = unique_name("connect")
    return [new_worker(broker.address, group=group) for _ in range(2)]


def failure_to_forward(worker, folder):
    def attempt():
        reply = worker.request("POST", "/connectors", {"name": "a", "config": idle_sink(folder)})
        return reply.error if reply.status != 409 else None

    status, message = wait_until(attempt, "the group to settle")
    assert status == 500
    return message


def test_a_request_is_passed_on_with_its_login_and_the_workers_certificate(
    pair, security, tmp_path
):
    issuer = Authority(tmp_path, "CN=Intermediate", security.authority)
    for worker in pair:
        use_tls(worker, security, issuer.issue("CN=worker", LOOPBACK))
        worker.start(env=use_logins(worker))
    name = pair[1].create(idle_sink(tmp_path))
    for worker in pair:
        worker.ok("POST", connector_path(name, "tasks", 0, "restart"))


@pytest.mark.full
def test_a_worker_whose_certificate_is_for_another_host_is_not_called(pair, security, tmp_path):
    leader, follower = pair
    use_tls(leader, security, security.authority.issue("CN=leader", ["elsewhere.invalid"]))
    leader.tls.check_hostname = False
    leader.login = {"Host": "elsewhere.invalid"}  # Kafka answers only to its certificate's names.
    leader.start()
    use_tls(follower, security).start()
    cause = (
        "no alternative certificate subject name" if leader.is_klamm else "No subject alternative"
    )
    assert cause in failure_to_forward(follower, tmp_path)
    assert leader.get("/connectors") == []

    if follower.is_klamm:
        follower.settings[HTTPS + "ssl.endpoint.identification.algorithm"] = ""
        follower.restart()
        follower.create(idle_sink(tmp_path))


@own
@pytest.mark.full
def test_a_worker_of_another_authority_is_not_called_even_if_the_machine_trusts_it(
    pair, security, tmp_path
):
    leader, follower = pair
    other = Authority(tmp_path, "CN=Another")
    use_tls(leader, security, other.issue("CN=leader", LOOPBACK))
    leader.tls.load_verify_locations(other.file)
    leader.start()
    use_tls(follower, security).start(env={"SSL_CERT_FILE": str(other.file)})
    assert "SSL certificate problem" in failure_to_forward(follower, tmp_path)
    assert leader.get("/connectors") == []


@pytest.mark.full
def test_each_worker_is_called_by_the_protocol_that_it_advertises(pair, security, tmp_path):
    leader, follower = pair
    use_tls(leader, security)
    leader.settings["listeners"] = f"http://{leader.reserve_port().address},https://{leader.id}"
    leader.settings["rest.advertised.listener"] = "HTTPS"
    follower.settings |= stores(security.node_identity, security.authority)
    leader.start()
    follower.start()
    names = [follower.create(idle_sink(tmp_path)) for _ in range(2)]
    wait_for_value(
        lambda: {leader.task_owners(name)[0] for name in names}, {leader.id, follower.id}
    )
    for worker in pair:
        for name in names:
            worker.ok("POST", connector_path(name, "tasks", 0, "restart"))


@own
@pytest.mark.full
def test_a_connector_file_reaches_a_leader_that_asks_for_a_login(pair, tmp_path):
    leader, follower = pair
    leader.start(env=use_logins(leader))
    path = write_properties(tmp_path / "sink.properties", idle_sink(tmp_path) | {"name": "filed"})
    follower.start([path], env=use_logins(follower, USERS + "carol=new\n"))
    leader.wait_until_running("filed")

    follower.login = basic("carol", "new")
    status, message = follower.call("DELETE", connector_path("filed")).error
    assert status == 401 and f"at {leader.id}" in message and "need the same users" in message
