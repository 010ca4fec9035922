"""A client's side of SASL, written from RFC 4616, 5802 and 7628, one message at a time."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Callable, Mapping

from harness.codec import Struct
from harness.connection import Connection
from harness.errors import Code

PLAIN, SCRAM_256, SCRAM_512, OAUTHBEARER = "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"
# As the credential APIs number them.
SCRAM_TYPES = {SCRAM_256: 1, SCRAM_512: 2}
MIN_ITERATIONS = 4096

# Sends one of a mechanism's messages, and returns the broker's.
Exchange = Callable[[bytes], bytes]


class LoginError(ConnectionError):
    """The broker refused a login. `reply` is to SaslHandshake or SaslAuthenticate."""

    def __init__(self, reply: Struct) -> None:
        super().__init__(reply)
        self.reply = reply


def _checked(reply: Struct) -> Struct:
    if reply.error_code != Code.NONE:
        raise LoginError(reply)
    return reply


def log_in(connection: Connection, mechanism: str, converse: Callable[[Exchange], None]) -> Struct:
    """Returns the last reply to SaslAuthenticate."""
    _checked(connection.call("SaslHandshake", mechanism=mechanism))
    replies = []

    def exchange(message: bytes) -> bytes:
        replies.append(_checked(connection.call("SaslAuthenticate", auth_bytes=message)))
        return bytes(replies[-1].auth_bytes)

    converse(exchange)
    return replies[-1]


def plain_message(user: str, password: str, acting_as: str = "") -> bytes:
    return f"{acting_as}\0{user}\0{password}".encode()


def bearer_message(
    token: str, acting_as: str = "", extensions: Mapping[str, str] | None = None
) -> bytes:
    pairs = {"auth": f"Bearer {token}", **(extensions or {})}
    header = f"n,a={acting_as}," if acting_as else "n,,"
    return "\x01".join([header, *(f"{k}={v}" for k, v in pairs.items()), "", ""]).encode()


def _hash_name(mechanism: str) -> str:
    return "sha" + mechanism.rpartition("-")[2]


def salted_password(mechanism: str, password: str, salt: bytes, iterations: int) -> bytes:
    return hashlib.pbkdf2_hmac(_hash_name(mechanism), password.encode(), salt, iterations)


def scram_upsertion(
    user: str, password: str, mechanism: str = SCRAM_256, iterations: int = MIN_ITERATIONS
) -> dict[str, object]:
    """An entry of AlterUserScramCredentials' upsertions."""
    salt = secrets.token_bytes(16)
    return {
        "name": user,
        "mechanism": SCRAM_TYPES[mechanism],
        "iterations": iterations,
        "salt": salt,
        "salted_password": salted_password(mechanism, password, salt, iterations),
    }


class Scram:
    """One conversation: first(), final() and check(), or all three by converse()."""

    def __init__(self, mechanism: str, user: str, password: str, acting_as: str = "") -> None:
        self.mechanism = mechanism
        self.password = password
        self.nonce = secrets.token_hex(12)
        self.challenge: dict[str, str] = {}  # The broker's first message, by attribute.
        self._header = f"n,a={acting_as}," if acting_as else "n,,"
        self._first = f"n={user.replace('=', '=3D').replace(',', '=2C')},r={self.nonce}"
        self._signature = b""

    def first(self) -> bytes:
        return (self._header + self._first).encode()

    def final(self, challenge: bytes, nonce: str | None = None) -> bytes:
        """With a `nonce`, a sound proof over that one in place of the broker's."""
        self.challenge = dict(pair.split("=", 1) for pair in challenge.decode().split(","))
        salt, iterations = base64.b64decode(self.challenge["s"]), int(self.challenge["i"])
        salted = salted_password(self.mechanism, self.password, salt, iterations)
        binding = base64.b64encode(self._header.encode()).decode()
        final = f"c={binding},r={nonce or self.challenge['r']}".encode()
        transcript = b",".join([self._first.encode(), challenge, final])
        name = _hash_name(self.mechanism)
        client_key = hmac.digest(salted, b"Client Key", name)
        mask = hmac.digest(hashlib.new(name, client_key).digest(), transcript, name)
        self._signature = hmac.digest(hmac.digest(salted, b"Server Key", name), transcript, name)
        proof = bytes(a ^ b for a, b in zip(client_key, mask, strict=True))
        return final + b",p=" + base64.b64encode(proof)

    def check(self, outcome: bytes) -> None:
        if not self.challenge["r"].startswith(self.nonce):
            raise AssertionError(f"the broker's nonce does not go on from ours: {self.challenge}")
        if outcome != b"v=" + base64.b64encode(self._signature):
            raise AssertionError(f"the broker did not prove that it knows the key: {outcome!r}")

    def converse(self, exchange: Exchange) -> None:
        self.check(exchange(self.final(exchange(self.first()))))
