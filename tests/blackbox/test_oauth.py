"""OAUTHBEARER: which tokens a broker takes, and how Klamm's client gets one."""

import base64
import hmac
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness.certificates import new_key
from harness.cli import Cli
from harness.client import succeeded
from harness.errors import Code
from harness.oauth import AUDIENCE, Provider
from harness.refusal import refusal
from harness.sasl import OAUTHBEARER, bearer_message
from harness.security import Login, address_of, gets_in, refusal_of, write_properties
from harness.wait import wait_until


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider")) as serving:
        yield serving


@pytest.fixture(scope="module")
def prepare(security, provider):
    def add_listeners(node):
        provider.allow(node)
        from_file = provider.validator_settings(provider.file_url)
        listeners = {
            "HTTP": provider.validator_settings(),
            "FILE": from_file | {"connections.max.reauth.ms": 7_200_000},
            "STRICT": from_file
            | {"sasl.oauthbearer.clock.skew.seconds": 0, "sasl.oauthbearer.sub.claim.name": "who"},
        }
        node.settings["connection.failed.authentication.delay.ms"] = 0
        for name, settings in listeners.items():
            security.add_listener(node, name, "SASL_PLAINTEXT", settings, mechanisms=[OAUTHBEARER])

    return add_listeners


def bearer(token):
    return Login(mechanism=OAUTHBEARER, secret=token)


def takes(node, token, listener="FILE"):
    return gets_in(address_of(node, listener), bearer(token))


def encoded(part):
    data = part if isinstance(part, bytes) else json.dumps(part).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


@pytest.mark.parametrize("listener", ["HTTP", "FILE"])
@pytest.mark.parametrize("key_id", ["RS256", "ES256"])
def test_a_token_signed_by_a_published_key_is_taken(secured, provider, listener, key_id):
    assert takes(secured, provider.token(key_id), listener)


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"aud": ["elsewhere", AUDIENCE]}, True),
        ({"scope": "read write"}, True),
        ({"scope": ["read", "write"]}, True),
        ({"groups": [{"name": "g" * 100}] * 200}, True),
        ({"aud": "elsewhere"}, False),
        ({"aud": AUDIENCE + "s"}, False),
        ({"aud": []}, False),
        ({"aud": None}, False),
        ({"iss": "https://issuer.invalid/"}, False),
        ({"iss": None}, False),
        ({"sub": None}, False),
        ({"sub": ""}, False),
        ({"exp": None}, False),
        ({"exp": "never"}, False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_claims(secured, provider, claims, expected):
    assert takes(secured, provider.token(**claims)) is expected


def test_times_are_checked_with_room_for_clocks_that_differ(secured, provider):
    now = int(time.time())
    assert not takes(secured, provider.token(iat=now - 600, exp=now - 60))
    assert not takes(secured, provider.token(nbf=now + 600))
    assert takes(secured, provider.token(nbf=now + 20))
    assert not takes(secured, provider.token(who="alice", nbf=now + 20), "STRICT")


def test_the_subject_may_be_another_claim(secured, provider):
    assert takes(secured, provider.token(who="alice"), "STRICT")
    assert not takes(secured, provider.token(), "STRICT")


def test_a_token_that_the_provider_did_not_sign_is_refused(secured, provider):
    claims, key = provider.claims(), provider.keys["RS256"]
    header, _, signature = provider.token().split(".")
    symmetric = f"{encoded({'alg': 'HS256', 'kid': 'RS256'})}.{encoded(claims)}"
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    own_key = new_key()
    own_jwk = jwt.get_algorithm_by_name("ES256").to_jwk(own_key.public_key(), as_dict=True)
    tokens = {
        "other key": jwt.encode(claims, own_key, "ES256", {"kid": "ES256"}),
        "key in the header": jwt.encode(claims, own_key, "ES256", {"jwk": own_jwk}),
        "unknown key id": jwt.encode(claims, key, "RS256", {"kid": "unknown"}),
        "key of another kind": jwt.encode(claims, key, "RS256", {"kid": "ES256"}),
        "changed claims": f"{header}.{encoded(claims | {'sub': 'admin'})}.{signature}",
        "no signature": f"{header}.{encoded(claims)}.",
        "zeros": f"{provider.token('ES256').rpartition('.')[0]}.{encoded(bytes(64))}",
        "none": f"{encoded({'alg': 'none'})}.{encoded(claims)}.",
        "none with a key id": f"{encoded({'alg': 'none', 'kid': 'RS256'})}.{encoded(claims)}.AA",
        "public key as secret": (
            f"{symmetric}.{encoded(hmac.digest(public, symmetric.encode(), 'sha256'))}"
        ),
        "critical header": jwt.encode(
            claims, key, "RS256", {"kid": "RS256", "crit": ["x"], "x": 1}
        ),
        "no token": "a.b.c",
    }
    assert [name for name, token in tokens.items() if takes(secured, token)] == []


def test_a_refusal_is_a_challenge_and_then_an_error(secured, provider):
    client, token = secured.client(address=address_of(secured, "FILE")), provider.token(aud="x")
    succeeded(client.call("SaslHandshake", mechanism=OAUTHBEARER))
    challenge = succeeded(client.call("SaslAuthenticate", auth_bytes=bearer_message(token)))
    assert json.loads(challenge.auth_bytes)["status"] == "invalid_token"
    reply = client.call("SaslAuthenticate", auth_bytes=b"\x01")
    assert reply.error_code == Code.SASL_AUTHENTICATION_FAILED
    assert "invalid_token" in reply.error_message
    assert client.is_closed_without_reply()
    assert token.rpartition(".")[2] not in secured.log()


def test_nothing_is_served_after_that_challenge(secured, provider):
    client = secured.client(address=address_of(secured, "FILE"))
    succeeded(client.call("SaslHandshake", mechanism=OAUTHBEARER))
    client.call("SaslAuthenticate", auth_bytes=bearer_message(provider.token(aud="x")))
    with pytest.raises(ConnectionError):
        assert not client.call("Metadata", topics=[]).brokers
        client.receive_payload()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"extensions": {"traceId": "a b"}}, Code.NONE),
        ({"acting_as": "alice"}, Code.NONE),
        ({"acting_as": "admin"}, Code.SASL_AUTHENTICATION_FAILED),
    ],
)
def test_what_may_come_with_a_token(secured, provider, options, code):
    client = secured.client(address=address_of(secured, "FILE"))
    succeeded(client.call("SaslHandshake", mechanism=OAUTHBEARER))
    reply = client.call("SaslAuthenticate", auth_bytes=bearer_message(provider.token(), **options))
    assert (reply.error_code, reply.auth_bytes) == (code, b"")


def test_a_session_lasts_no_longer_than_its_token(secured, provider):
    client = secured.client(address=address_of(secured, "FILE"))
    lifetime_ms = bearer(provider.token()).authenticate(client).session_lifetime_ms
    assert 3_500_000 < lifetime_ms <= 3_600_000


def test_and_that_holds_with_no_limit_set(secured, provider):
    client = secured.client(address=address_of(secured, "HTTP"))
    lifetime_ms = bearer(provider.token()).authenticate(client).session_lifetime_ms
    assert 3_500_000 < lifetime_ms <= 3_600_000


@pytest.mark.full
def test_a_key_that_is_published_later_is_fetched(secured, provider):
    provider.keys["ES256-next"] = new_key()
    token = provider.token("ES256-next")
    wait_until(lambda: takes(secured, token, "HTTP"), "the new key to be fetched")
    assert refusal_of(address_of(secured, "FILE"), bearer(token)).error_code == (
        Code.SASL_AUTHENTICATION_FAILED
    )


def test_unknown_key_ids_do_not_flood_the_provider(secured, provider):
    before = len(provider.requests)
    for n in range(50):
        token = jwt.encode(provider.claims(), provider.keys["ES256"], "ES256", {"kid": f"k{n}"})
        assert not takes(secured, token, "HTTP")
    assert len(provider.requests) - before < 10


@pytest.mark.klamm_only("Kafka then takes tokens that nobody has signed")
def test_without_keys_start_up_stops(new_node, security):
    node = new_node()
    security.add_listener(node, "TOKENS", "SASL_PLAINTEXT", mechanisms=[OAUTHBEARER])
    assert "sasl.oauthbearer.jwks.endpoint.url" in refusal(node)


@pytest.mark.klamm_only("it is about Klamm's client")
def test_the_client_gets_a_token_by_its_credentials(secured, security, provider, program, tmp_path):
    def run(secret, status):
        login = security.login("SASL_PLAINTEXT", "bob", secret=secret)
        path = write_properties(tmp_path / "client.properties", provider.client_properties(login))
        cli = Cli(program.klamm, address_of(secured, "HTTP"))
        return cli.run("topics", "list", "--command-config", path, status=status).stderr.decode()

    run(None, 0)
    form = {"grant_type": "client_credentials", "scope": "read", "client_id": "bob"}
    assert provider.granted[-1] == form
    message = run("wrong-secret", 1)
    assert "401" in message
    assert "wrong-secret" not in message
