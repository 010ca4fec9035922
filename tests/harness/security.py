"""Nodes and clusters with secured listeners, and the ways in which clients log in to them.

node = security.secure(new_node(), "SASL_SSL").start()
node.client()                                    # As admin.
node.client(security.login("SASL_SSL", "alice"))
"""

import dataclasses
import functools
import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from harness import sasl
from harness.certificates import LOOPBACK, Authority, Identity
from harness.cluster import Cluster
from harness.codec import Struct
from harness.connection import Connection, LogIn, split_address
from harness.node import FIRST_USERS, Node, Settings
from harness.sasl import OAUTHBEARER, PLAIN, Exchange

Target = TypeVar("Target", Node, Cluster)

ADMIN = "admin"
USERS = (ADMIN, "alice", "bob")
# Nodes log in to one another as admin, or show this certificate.
NODE_SUBJECT = "CN=node"
# The nodes, and node.client(), by any protocol but PLAINTEXT.
SUPER_USERS = f"User:{ADMIN};User:CN={ADMIN};User:{NODE_SUBJECT}"
AUTHORIZER: Settings = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": SUPER_USERS,
}

PROTOCOL_MAP = "listener.security.protocol.map"

_MODULES = {
    "PLAIN": "plain.PlainLoginModule",
    "SCRAM": "scram.ScramLoginModule",
    "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule",
}


def password_of(user: str) -> str:
    return f"{user}-secret"


def jaas(mechanism: str, **options: str) -> str:
    module = "org.apache.kafka.common.security." + _MODULES[mechanism.partition("-")[0]]
    return " ".join([module, "required", *(f'{k}="{v}"' for k, v in options.items())]) + ";"


def write_properties(path: Path, values: Settings) -> Path:
    path.write_text("".join(f"{k}={v}\n" for k, v in values.items() if v is not None))
    return path


@dataclasses.dataclass(frozen=True)
class Login:
    """How a client gets in: by TLS if it has an authority, and by SASL if it has a mechanism.

    `secret` is a password, or OAUTHBEARER's token.
    """

    authority: Authority | None = None
    identity: Identity | None = None
    mechanism: str | None = None
    user: str = ""
    secret: str = ""

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.mechanism else "") + ("SSL" if self.authority else "PLAINTEXT")

    @functools.cached_property
    def tls(self) -> ssl.SSLContext:
        """A test may narrow it before it connects."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.authority:
            context.load_verify_locations(self.authority.file)
        if self.identity:
            context.load_cert_chain(self.identity.pem_store())
        return context

    def __call__(self, connection: Connection) -> None:
        if self.authority:
            host, _ = split_address(connection.address)
            connection.socket = self.tls.wrap_socket(connection.socket, server_hostname=host)
        if self.mechanism:
            self.authenticate(connection)

    def authenticate(self, connection: Connection) -> Struct:
        """SASL alone, for the first time or again. Returns the last reply, or raises LoginError."""
        return sasl.log_in(connection, str(self.mechanism), self.converse)

    def converse(self, exchange: Exchange) -> None:
        if self.mechanism == PLAIN:
            exchange(sasl.plain_message(self.user, self.secret))
        elif self.mechanism != OAUTHBEARER:
            sasl.Scram(str(self.mechanism), self.user, self.secret).converse(exchange)
        elif complaint := exchange(sasl.bearer_message(self.secret)):
            exchange(b"\x01")
            raise AssertionError(f"the broker let in a token of which it said {complaint!r}")

    def properties(self) -> dict[str, str]:
        """For Java's client and Klamm's. OAUTHBEARER needs a token's source besides."""
        found = {"security.protocol": self.protocol}
        if self.authority:
            found |= self.authority.truststore_settings()
        if self.identity:
            found |= self.identity.keystore_settings()
        if self.mechanism:
            found["sasl.mechanism"] = self.mechanism
            found["sasl.jaas.config"] = jaas(
                self.mechanism, username=self.user, password=self.secret
            )
        return found

    def librdkafka(self) -> dict[str, str]:
        found = {"security.protocol": self.protocol}
        if self.authority:
            found["ssl.ca.location"] = str(self.authority.file)
        if self.identity:
            found["ssl.key.pem"] = self.identity.key_pem()
            found["ssl.certificate.pem"] = self.identity.chain_pem()
        if self.mechanism:
            found["sasl.mechanism"] = self.mechanism
            found |= {"sasl.username": self.user, "sasl.password": self.secret}
        return found


class Security:
    """One authority, the certificate that all nodes have from it, and users with passwords."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.authority = Authority(folder, "CN=Test authority")
        self.node_identity = self.authority.issue(NODE_SUBJECT, LOOPBACK)

    def login(
        self, protocol: str, user: str = ADMIN, mechanism: str = PLAIN, secret: str | None = None
    ) -> Login:
        """By SSL the principal is User:CN=USER, and by SASL it is User:USER."""
        authority = self.authority if protocol.endswith("SSL") else None
        if protocol.startswith("SASL"):
            secret = password_of(user) if secret is None else secret
            return Login(authority, None, mechanism, user, secret)
        return Login(authority, authority.issue(f"CN={user}") if authority else None)

    def secure(
        self,
        target: Target,
        protocol: str = "SASL_PLAINTEXT",
        *,
        controller: str | None = None,
        mechanisms: Sequence[str] = (PLAIN,),
        users: Sequence[str] = USERS,
    ) -> Target:
        """Changes the settings of a node, or of a cluster's nodes, for their next start.

        Clients and other brokers come to the listener CLIENT by `protocol`, and by the first of
        the `mechanisms`. CONTROLLER has that protocol unless given another, and only PLAIN.
        """
        controller = controller or protocol
        for node in target.nodes if isinstance(target, Cluster) else [target]:
            node.settings |= self.node_identity.keystore_settings()
            node.settings |= self.authority.truststore_settings()
            node.settings |= {
                "listeners": str(node.settings["listeners"]).replace("PLAINTEXT://", "CLIENT://"),
                PROTOCOL_MAP: f"CLIENT:{protocol},CONTROLLER:{controller}",
                "inter.broker.listener.name": "CLIENT",
                "sasl.mechanism.inter.broker.protocol": mechanisms[0],
                "sasl.enabled.mechanisms": ",".join(mechanisms),
                "sasl.mechanism.controller.protocol": PLAIN,
                **_listener_settings("CLIENT", protocol, mechanisms, users),
                **_listener_settings("CONTROLLER", controller, [PLAIN], users),
            }
            node.settings[FIRST_USERS] = first_users(users, mechanisms) or None
            node.login = self.login(protocol, mechanism=mechanisms[0])
            node.controller_login = self.login(controller)
        return target

    def add_listener(
        self,
        node: Node,
        name: str,
        protocol: str,
        settings: Settings | None = None,
        *,
        mechanisms: Sequence[str] = (PLAIN,),
    ) -> str:
        """Returns its address. The keys of `settings` get the listener's prefix."""
        address = node.reserve_port().address
        protocols = node.settings.get(PROTOCOL_MAP) or "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
        node.settings |= {
            "listeners": f"{node.settings['listeners']},{name}://{address}",
            PROTOCOL_MAP: f"{protocols},{name}:{protocol}",
            **_listener_settings(name, protocol, mechanisms, USERS),
            **{f"listener.name.{name.lower()}.{k}": v for k, v in (settings or {}).items()},
        }
        return address


def address_of(node: Node, listener: str) -> str:
    return dict(each.split("://") for each in str(node.settings["listeners"]).split(","))[listener]


def gets_in(address: str, login: LogIn | None) -> bool:
    """Whether a request is answered. Under TLS 1.3 a refusal shows only then."""
    try:
        with Connection(address, login=login) as connection:
            connection.call("Metadata", topics=[])
    except (ConnectionRefusedError, TimeoutError):
        raise
    except OSError:
        return False
    return True


def refusal_of(address: str, login: LogIn) -> Struct:
    """The reply that ends a login, after which the broker must hang up."""
    with Connection(address) as connection:
        try:
            login(connection)
        except sasl.LoginError as error:
            if not connection.is_closed_without_reply():
                raise AssertionError(f"the connection goes on after {error}") from None
            return error.reply
    raise AssertionError("the login succeeded")


def first_users(users: Sequence[str], mechanisms: Sequence[str]) -> str:
    """The setting that gives each user a credential for each of those that is SCRAM."""
    return ";".join(
        f"{mechanism}=[name={user},password={password_of(user)}]"
        for user in users
        for mechanism in mechanisms
        if mechanism in sasl.SCRAM_TYPES
    )


def _listener_settings(
    name: str, protocol: str, mechanisms: Sequence[str], users: Sequence[str]
) -> dict[str, str]:
    prefix = f"listener.name.{name.lower()}."
    if not protocol.startswith("SASL"):
        return {f"{prefix}ssl.client.auth": "required"} if protocol == "SSL" else {}
    found = {f"{prefix}sasl.enabled.mechanisms": ",".join(mechanisms)}
    for mechanism in mechanisms:
        options = {"username": ADMIN, "password": password_of(ADMIN)}
        if mechanism == PLAIN:
            options |= {f"user_{user}": password_of(user) for user in users}
        entry = jaas(mechanism) if mechanism == OAUTHBEARER else jaas(mechanism, **options)
        found[f"{prefix}{mechanism.lower()}.sasl.jaas.config"] = entry
    return found
