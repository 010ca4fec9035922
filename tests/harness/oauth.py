"""An identity provider on loopback: it signs tokens, publishes its keys, and serves clients."""

import base64
import json
import time
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import jwt

from harness.certificates import new_key
from harness.http_proxy import Reply, Request, Server
from harness.node import Node, Program
from harness.sasl import OAUTHBEARER
from harness.security import Login, jaas, password_of

ISSUER, AUDIENCE = "https://issuer.invalid", "klamm"
VALIDATOR = "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler"
RETRIEVER = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler"
# Java calls only the URLs that this system property lists.
ALLOWED_URLS = "org.apache.kafka.sasl.oauthbearer.allowed.urls"


class Provider(Server):
    """Its keys are named for their algorithms. A client's secret is password_of(its id)."""

    def __init__(self, folder: Path) -> None:
        super().__init__(self._answer)
        self.keys = {"RS256": new_key("RSA"), "ES256": new_key("EC")}
        self.lifetime_s = 3600
        self.granted: list[dict[str, str]] = []  # Each token request's form, and its client_id.
        self.keys_url, self.token_url = f"{self.url}/keys", f"{self.url}/token"
        path = folder / "keys.json"
        path.write_bytes(self.key_set())
        self.file_url = f"file:{path}"

    @property
    def java_option(self) -> str:
        return f"-D{ALLOWED_URLS}={self.keys_url},{self.token_url},{self.file_url}"

    def key_set(self) -> bytes:
        keys = []
        for key_id, key in self.keys.items():
            algorithm = jwt.get_algorithm_by_name(key_id[:5])
            public = algorithm.to_jwk(key.public_key(), as_dict=True)
            keys.append(public | {"kid": key_id, "use": "sig"})
        return json.dumps({"keys": keys}).encode()

    def claims(self, **changes: Any) -> dict[str, Any]:
        """A change to None leaves that claim out."""
        now = int(time.time())
        usual = {"sub": "alice", "iss": ISSUER, "aud": AUDIENCE, "iat": now}
        claims = usual | {"exp": now + self.lifetime_s} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key_id: str = "RS256", **changes: Any) -> str:
        return jwt.encode(self.claims(**changes), self.keys[key_id], key_id[:5], {"kid": key_id})

    def validator_settings(self, keys_url: str | None = None) -> dict[str, str]:
        """To go after a listener's prefix."""
        return {
            "oauthbearer.sasl.server.callback.handler.class": VALIDATOR,
            "sasl.oauthbearer.jwks.endpoint.url": keys_url or self.keys_url,
            "sasl.oauthbearer.expected.issuer": ISSUER,
            "sasl.oauthbearer.expected.audience": f"other,{AUDIENCE}",
        }

    def allow(self, node: Node) -> None:
        node.program = Program(node.program.klamm, f"{node.program.jvm_options} {self.java_option}")

    def client_properties(self, login: Login) -> Mapping[str, str]:
        """For Java's client and Klamm's, with the login's user and secret as client credentials."""
        return login.properties() | {
            "sasl.mechanism": OAUTHBEARER,
            "sasl.login.callback.handler.class": RETRIEVER,
            "sasl.oauthbearer.token.endpoint.url": self.token_url,
            "sasl.jaas.config": jaas(
                OAUTHBEARER, clientId=login.user, clientSecret=login.secret, scope="read"
            ),
        }

    def _answer(self, request: Request) -> Reply:
        as_json = {"content-type": "application/json"}
        if request.path == "/keys":
            return Reply(body=self.key_set(), headers=as_json)
        basic = request.headers.get("authorization", "").removeprefix("Basic ")
        client_id, _, secret = base64.b64decode(basic).decode().partition(":")
        form = dict(parse_qsl(request.body.decode()))
        if secret != password_of(client_id) or form.get("grant_type") != "client_credentials":
            return Reply(HTTPStatus.UNAUTHORIZED, b'{"error": "invalid_client"}', as_json)
        self.granted.append(form | {"client_id": client_id})
        token = self.token(sub=client_id)
        body = {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime_s}
        return Reply(body=json.dumps(body).encode(), headers=as_json)
