"""TLS and logins on a node's http.listener."""

import http.client
import socket
import time

import pytest

from harness.connect import basic, http_request
from harness.connection import split_address
from harness.security import Login
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no http.listener")

SCRAPER = basic("prometheus", "secret")


def with_users(node, users="prometheus=secret\n"):
    (node.folder / "users").write_text(users)
    node.settings["http.basic.auth.file"] = str(node.folder / "users")
    return node


def test_metrics_need_the_certificate_and_the_login_that_are_asked_for(new_node, security):
    node = with_users(new_node({"http.listener": "https://127.0.0.1:0"}))
    node.settings |= security.node_identity.keystore_settings()
    node.settings |= security.authority.truststore_settings("listener.name.http.")
    node.settings["listener.name.http.ssl.client.auth"] = "required"
    address, tls = node.start().ready["http"], security.login("SSL").tls
    assert f"metrics are at https://{address}/metrics" in node.log()
    assert "ignor" not in node.log()

    reply = http_request(address, "GET", "/metrics", None, SCRAPER, tls)
    assert reply.status == 200 and b"klamm_build_info" in reply.body
    for other in (None, Login(security.authority).tls):
        with pytest.raises((OSError, http.client.HTTPException)):
            http_request(address, "GET", "/metrics", None, SCRAPER, other)
    for login, delay_s in (({}, 0), (basic("prometheus", "x"), 0.099), (basic("x", "x"), 0.099)):
        began = time.monotonic()
        reply = http_request(address, "GET", "/metrics", None, login, tls)
        assert (reply.status, reply.body) == (401, b"User cannot access the resource.")
        assert reply.headers["www-authenticate"].startswith("Basic ")
        assert time.monotonic() - began >= delay_s


def test_the_delay_after_a_failure_holds_up_neither_others_nor_a_stop(new_node):
    delay = {"listener.name.http.connection.failed.authentication.delay.ms": 600_000}
    node = with_users(new_node({"http.listener": "127.0.0.1:0"} | delay)).start()
    with socket.create_connection(split_address(node.ready["http"])) as guess:
        guess.sendall(b"POST /metrics HTTP/1.1\r\nHost: a\r\nAuthorization: Basic YTpi\r\n")
        guess.sendall(b"Content-Length: 3\r\n\r\nabc")
        wait_until(lambda: "there is no such user" in node.log(), "the guess to be judged")
        assert http_request(node.ready["http"], "GET", "/metrics", None, SCRAPER).status == 200
        node.client().create_topic()
        with pytest.raises(BlockingIOError):
            guess.recv(1, socket.MSG_DONTWAIT)
        node.stop()


@pytest.mark.parametrize(
    ("listener", "users", "complaint"),
    [
        ("https://127.0.0.1:0", "a=b", "http.listener: ssl.keystore.location: a TLS listener"),
        ("127.0.0.1:0", "", "has no users"),
    ],
)
def test_a_node_does_not_start_less_guarded_than_it_was_told(new_node, listener, users, complaint):
    node = with_users(new_node({"http.listener": listener}), users)
    node.launch()
    assert node.wait_for_exit() == 1
    assert complaint in node.log()
