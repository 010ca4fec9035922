"""Certificate authorities and what they issue, made at test time, in each form that users have."""

import datetime
import ipaddress
import itertools
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

from harness import kafka

STORE_PASSWORD = "store-secret"
LOOPBACK = ("127.0.0.1", "localhost")

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_file_numbers = itertools.count()


def new_key(kind: str = "EC") -> Key:
    if kind == "RSA":
        return rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return ec.generate_private_key(ec.SECP256R1())


def inline(pem: str) -> str:
    """PEM as Kafka's manual has it in a properties file: continued lines, which read as one."""
    return " \\\n    ".join(pem.splitlines())


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Identity:
    """A key and its certificate. Methods that return a Path write a new file each time.

    `subject` is as RFC 4514 writes it. Without an issuer it signs itself. It expires in `days`.
    """

    def __init__(
        self,
        folder: Path,
        subject: str,
        issuer: "Authority | None" = None,
        *,
        hosts: Sequence[str] = (),
        kind: str = "EC",
        days: int = 30,
    ) -> None:
        self.folder = folder
        self.subject = subject
        self.key = new_key(kind)
        name = x509.Name.from_rfc4514_string(subject)
        now = datetime.datetime.now(datetime.UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(name)
            .issuer_name(issuer.certificate.subject if issuer else name)
            .public_key(self.key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=10))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.BasicConstraints(isinstance(self, Authority), None), critical=True)
        )
        if hosts:
            names = x509.SubjectAlternativeName(map(_alternative_name, hosts))
            builder = builder.add_extension(names, critical=False)
        self.certificate: x509.Certificate = builder.sign((issuer or self).key, hashes.SHA256())
        # Up to the root, which is left out.
        self.chain: list[x509.Certificate] = [self.certificate, *issuer.chain] if issuer else []

    @property
    def der(self) -> bytes:
        return self.certificate.public_bytes(Encoding.DER)

    def chain_pem(self) -> str:
        chain = self.chain or [self.certificate]
        return "".join(each.public_bytes(Encoding.PEM).decode() for each in chain)

    def key_pem(self, password: str | None = None) -> str:
        """PKCS #8. If encrypted, by the one scheme of OpenSSL's that every Java reads."""
        plain = self.key.private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()
        if password is None:
            return plain
        words = ("pkcs8", "-topk8", "-v1", "PBE-SHA1-3DES", "-passout", f"pass:{password}")
        return kafka.run("openssl", *words, stdin=plain)

    def pem_store(self, password: str | None = None) -> Path:
        """The key, and then the chain."""
        return self._write("pem", (self.key_pem(password) + self.chain_pem()).encode())

    def pkcs12_store(self, password: str = STORE_PASSWORD) -> Path:
        encryption = serialization.BestAvailableEncryption(password.encode())
        data = pkcs12.serialize_key_and_certificates(
            b"key", self.key, self.certificate, self.chain[1:], encryption
        )
        return self._write("p12", data)

    def jks_store(self) -> Path:
        """Starts a JVM."""
        source = self.pkcs12_store()
        target = source.with_suffix(".jks")
        kafka.run(
            *("keytool", "-importkeystore", "-srckeystore", source, "-destkeystore", target),
            *("-deststoretype", "JKS", "-srcstorepass", STORE_PASSWORD),
            *("-deststorepass", STORE_PASSWORD),
        )
        return target

    def keystore_settings(self, prefix: str = "") -> dict[str, str]:
        return {
            f"{prefix}ssl.keystore.type": "PEM",
            f"{prefix}ssl.keystore.location": str(self.pem_store()),
        }

    def _write(self, suffix: str, data: bytes) -> Path:
        path = self.folder / f"store-{next(_file_numbers)}.{suffix}"
        path.write_bytes(data)
        return path


class Authority(Identity):
    """A root, or with an issuer an intermediate."""

    def __init__(self, folder: Path, subject: str, issuer: "Authority | None" = None) -> None:
        super().__init__(folder, subject, issuer)
        self.file = self._write("crt", self.chain_pem().encode())

    def issue(
        self, subject: str, hosts: Sequence[str] = (), *, kind: str = "EC", days: int = 30
    ) -> Identity:
        return Identity(self.folder, subject, self, hosts=hosts, kind=kind, days=days)

    def pkcs12_truststore(self) -> Path:
        """With the attribute by which Java knows a trusted certificate."""
        encryption = serialization.BestAvailableEncryption(STORE_PASSWORD.encode())
        entry = pkcs12.PKCS12Certificate(self.certificate, b"authority")
        return self._write("p12", pkcs12.serialize_java_truststore([entry], encryption))

    def truststore_settings(self, prefix: str = "") -> dict[str, str]:
        return {
            f"{prefix}ssl.truststore.type": "PEM",
            f"{prefix}ssl.truststore.location": str(self.file),
        }
