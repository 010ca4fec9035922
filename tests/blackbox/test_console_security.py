"""Who may use the console, and as whom it asks the cluster."""

import pytest

from harness import sasl
from harness.acls import Kind, Op, allow, grant, revoke
from harness.connect import basic
from harness.console import LISTENER, Visitor
from harness.groups import Group
from harness.processes import thread_names
from harness.security import AUTHORIZER, Login, password_of
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no console")

PAGES = ["/", "/plan", "/topics", "/topic?name=t", "/records?topic=t", "/record?topic=t&offset=0"]
PAGES += ["/groups", "/group?id=g", "/connectors", "/connector?name=c"]
ALICE = ("alice", password_of("alice"))


@pytest.fixture(scope="module")
def prepare(security):
    def secure(node):
        node.settings |= LISTENER | AUTHORIZER | {"http.console.hosts": "console.test"}
        security.secure(node, "SASL_SSL", mechanisms=[sasl.PLAIN, "SCRAM-SHA-512"])
        security.add_listener(node, "OPEN", "PLAINTEXT")

    return secure


def logged_in(node, user="alice"):
    visitor = Visitor(node)
    assert visitor.log_in(user, password_of(user)).status == 303
    return visitor


def test_no_page_is_shown_without_a_login_though_a_listener_is_open(secured):
    visitor = Visitor(secured)
    cookie = logged_in(secured).headers["Cookie"]
    for forged in ("", cookie[:-1], cookie + "0", cookie.partition("=")[0] + "=" + "0" * 64):
        for page in (visitor.request("GET", path, Cookie=forged) for path in PAGES):
            assert (page.status, page.source) == (303, "")
            assert page.headers["location"].startswith("/login?next=%2F")
    assert visitor.request("GET", "/topics", Cookie=f"a=b; {cookie}; c=d").status == 200
    assert visitor.request("GET", "/login", Host="Console.test:443").status == 200


def test_a_login_is_the_brokers_own_and_its_password_is_kept_quiet(secured):
    visitor = Visitor(secured)
    assert [each.text for each in visitor.read("/login").root.find("option")] == [
        "PLAIN",
        "SCRAM-SHA-512",
    ]
    for user, password, status in (
        ("alice", "wrong-guess", 403),
        ("nobody", "wrong-guess", 403),
        ("alice", f'wrong-guess" username="admin" password="{password_of("admin")}', 403),
        ("alice", "", 400),
        ("alice", "wrong-guess" * 400, 400),
    ):
        page = visitor.log_in(user, password)
        assert (page.status, "That did not work" in page.text) == (status, True)
        assert "wrong-guess" not in page.source and visitor.get("/").status == 303
    assert visitor.log_in(*ALICE, mechanism="OAUTHBEARER").status == 400
    page = visitor.log_in(*ALICE, mechanism="SCRAM-SHA-512", next="/topics?q=a")
    assert page.headers["location"] == "/topics?q=a"
    assert page.headers["set-cookie"].endswith("; Path=/; HttpOnly; SameSite=Lax")
    assert visitor.read("/topics").texts("user") == ["alice"]
    assert "'alice' has logged in to the console" in secured.log()
    assert "wrong-guess" not in secured.log() and ALICE[1] not in secured.log()
    assert visitor.request("POST", "/logout").status == 303
    assert visitor.get("/").status == 303


def test_other_sites_can_neither_post_the_form_nor_be_its_destination(secured):
    visitor = logged_in(secured)
    for origin in ("http://other.test", "null", "http://127.0.0.1:1"):
        for path in ("/login", "/logout"):
            assert visitor.request("POST", path, b"", Origin=origin).status == 403
    assert visitor.get("/logout").status == 303 and visitor.get("/").status == 200
    for target in (
        "//other.test",
        "/\\other.test",
        "http://other.test",
        "/\t/other.test",
        "/a\r\nb: c",
    ):
        assert visitor.log_in(*ALICE, next=target).headers["location"] == "/"


def test_each_user_sees_what_their_acls_allow_at_that_moment(secured):
    admin = secured.client()
    for name in ("readable", "listed", "hidden"):
        topic = admin.create_topic(name=name)
        admin.append(topic, [b"in-" + name.encode()])
        for group in ("hers", "theirs"):
            Group(secured, group).commit(topic, 0)
    reading = allow("alice", Op.READ, Kind.TOPIC, "readable")
    grant(
        admin,
        reading,
        allow("alice", Op.DESCRIBE, Kind.TOPIC, "listed"),
        allow("alice", Op.DESCRIBE, Kind.GROUP, "hers"),
    )
    alice, root = logged_in(secured), logged_in(secured, "admin")
    assert len(root.read("/group", id="hers").column("Partition")) == 3

    assert alice.read("/topics", show="all").column("Topic") == ["listed", "readable"]
    assert alice.read("/records", topic="readable").column("Value") == ["in-readable"]
    assert alice.read("/groups").column("Group") == ["hers"]
    assert alice.read("/group", id="hers").column("Partition") == ["listed-0", "readable-0"]
    assert "the bytes on brokers" in alice.read("/").texts("gaps")[0]
    assert not alice.read("/").finding("controller")
    for path in ("/", "/plan", "/groups", "/connectors", "/topic?name=listed", "/group?id=hers"):
        assert "hidden'" not in alice.read(path).source and "hidden-" not in alice.read(path).source
    for path in (
        "/records?topic=listed",
        "/record?topic=listed&offset=0",
        "/topic?name=hidden",
        "/topic?name=absent",
        "/group?id=theirs",
        "/connectors?configs=listed&statuses=readable",
    ):
        page = alice.get(path)
        assert (page.status, "in-listed" in page.source) == (403, False), path
    revoke(admin, reading)
    assert alice.get("/records", topic="readable").status == 403


def test_a_session_ends_with_its_password_or_when_its_user_has_too_many(secured):
    visitors = [logged_in(secured, "bob") for _ in range(9)]
    assert [each.get("/topics").status for each in visitors] == [303] + [200] * 8

    scram = Visitor(secured)
    assert scram.log_in("bob", password_of("bob"), mechanism="SCRAM-SHA-512").status == 303
    deletion = {"name": "bob", "mechanism": 2}
    assert (
        secured.client()
        .call("AlterUserScramCredentials", deletions=[deletion])
        .results[0]
        .error_code
        == 0
    )
    wait_until(lambda: scram.get("/topics").status == 303, "the session to end")


def test_an_idle_session_ends_and_https_makes_its_cookie_secure(new_node, security):
    node = new_node(
        {"http.listener": "https://127.0.0.1:0", "http.console.session.timeout.ms": 1000}
    )
    (node.folder / "users").write_text("outer=door\n")
    node.settings["http.basic.auth.file"] = str(node.folder / "users")
    visitor = Visitor(security.secure(node).start(), Login(security.authority).tls)
    assert node.ready["console"].startswith("https://") and visitor.get("/login").status == 401
    visitor.headers |= basic("outer", "door")
    assert visitor.get("/").status == 303
    assert visitor.log_in(*ALICE).headers["set-cookie"].endswith("; Secure")
    wait_until(lambda: "klamm-console" not in thread_names(node.pid), "the session to end")
    assert visitor.get("/").status == 303


def by_certificates(node, security):
    security.secure(node, "SSL")


def by_certificates_beside_an_open_listener(node, security):
    node.settings |= security.node_identity.keystore_settings()
    security.add_listener(node, "OTHER", "SSL")


def by_acls_alone(node, security):
    node.settings |= AUTHORIZER | {"super.users": "User:ANONYMOUS"}


def by_passwords_and_certificates(node, security):
    security.secure(node, "SASL_SSL", controller="SSL")
    node.settings["listener.name.client.ssl.client.auth"] = "required"


def with_its_open_listener_named(node, security):
    security.add_listener(node, "OTHER", "SASL_PLAINTEXT")
    node.settings["http.console.listener.name"] = "plaintext"


def turned_off(node, security):
    node.settings["http.console.enable"] = "false"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (by_certificates, "certificate is never used"),
        (by_certificates_beside_an_open_listener, "Add a listener that takes SASL"),
        (by_acls_alone, "Add a listener that takes SASL"),
        (by_passwords_and_certificates, "needs no client certificate"),
        (with_its_open_listener_named, "http.console.listener.name is plaintext; expected"),
        (turned_off, "turned off by http.console.enable"),
    ],
)
def test_it_shows_nothing_where_it_cannot_ask_in_the_visitors_name(
    new_node, security, change, reason
):
    node = new_node(LISTENER)
    change(node, security)
    visitor = Visitor(node.start())
    for page in [*map(visitor.get, PAGES), visitor.log_in(*ALICE)]:
        assert (page.status, reason in page.text) == (403, True)
    assert node.ready["console"] is None and reason in node.log()
    assert visitor.get("/metrics").status == 200


def test_tls_that_asks_nobody_who_they_are_needs_no_login(new_node, security):
    node = security.secure(new_node(LISTENER), "SSL")
    node.settings["listener.name.client.ssl.client.auth"] = "none"
    assert Visitor(node.start()).read("/").finding("Every broker is serving")
