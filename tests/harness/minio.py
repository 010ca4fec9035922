"""A MinIO server on a loopback port, and its buckets, reached with a signer of this file's own.

with Minio(folder) as minio, Proxy(minio.address) as proxy:  # harness.http_proxy
    bucket = minio.new_bucket()
    node = new_node(tiering | bucket.settings(proxy.address))
"""

import contextlib
import hashlib
import hmac
import http.client
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self
from urllib.parse import quote
from xml.etree import ElementTree

from harness.client import unique_name
from harness.kafka import ROOT
from harness.node import DIE_WITH_PARENT, NodeError, Port
from harness.wait import PATIENCE_S, wait_until

ACCESS_KEY = "klamm-tests"
SECRET_KEY = "s3cr3t/of+minio"
REGION = "eu-north-1"

Query = Mapping[str, str]


class S3Error(Exception):
    pass


def _program() -> str:
    found = shutil.which("minio", path=f"{ROOT}/build/minio/bin:{os.environ['PATH']}")
    if not found:
        raise NodeError("MinIO is not installed; `scripts/test --full` installs it, or says how to")
    return found


def signature(secret: str, scope: str, method: str, target: str, headers: Mapping[str, str]) -> str:
    """Version 4, over all the headers given, whose names are in lower case."""
    path, _, query = target.partition("?")
    names = sorted(headers)
    lines = [method, path, query, *(f"{name}:{headers[name]}" for name in names), ""]
    lines += [";".join(names), headers["x-amz-content-sha256"]]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}",
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class Endpoint:
    """A server that speaks S3."""

    address: str

    def new_bucket(self) -> "Bucket":
        bucket = Bucket(self, unique_name("bucket"))
        self.request("PUT", f"/{bucket.name}")
        return bucket

    def request(
        self, method: str, path: str, query: Query | None = None, body: bytes = b""
    ) -> bytes:
        with self.respond(method, path, query, body) as response:
            return response.read()

    @contextlib.contextmanager
    def respond(
        self, method: str, path: str, query: Query | None = None, body: bytes = b""
    ) -> Iterator[http.client.HTTPResponse]:
        pairs = sorted((query or {}).items())
        target = quote(path) + "?" + "&".join(f"{k}={quote(v, safe='')}" for k, v in pairs)
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": now}
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope},SignedHeaders={';'.join(headers)},"
            f"Signature={signature(SECRET_KEY, scope, method, target, headers)}"
        )
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_S)
        try:
            connection.request(method, target.rstrip("?"), body, headers)
            response = connection.getresponse()
            if response.status >= http.client.MULTIPLE_CHOICES:
                raise S3Error(f"{method} {target}: {response.status} {response.read().decode()}")
            yield response
        finally:
            connection.close()


class Minio(Endpoint):
    """It runs inside a `with` block. Buckets may also be reached as BUCKET.localhost."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._port = Port()
        self.address = self._port.address
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._port.release()

    def start(self) -> Self:
        """Also after kill(), with the same port and data."""
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_SITE_REGION": REGION,
            "MINIO_DOMAIN": "localhost",
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [*DIE_WITH_PARENT, _program(), "server", "--quiet"]
        command += ["--address", self.address, str(self.folder / "data")]
        log_file = self.folder / "minio.log"
        with log_file.open("ab") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        self._process = process

        def ready() -> bool:
            if process.poll() is not None:
                raise NodeError(f"MinIO exited: {log_file.read_text()[-2000:]}")
            try:
                return bool(self.request("GET", "/"))
            except (OSError, S3Error):
                return False

        wait_until(ready, "MinIO to start")
        return self

    def new_bucket(self) -> "Bucket":
        """MinIO lists other buckets' unfinished uploads among its own."""
        bucket = super().new_bucket()
        bucket.strangers = {upload_id for _, upload_id in bucket.list_uploads()}
        return bucket

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


class Bucket:
    def __init__(self, server: Endpoint, name: str) -> None:
        self.server = server
        self.name = name
        self.strangers: set[str] = set()

    def settings(self, address: str | None = None, *, credentials: bool = True) -> dict[str, str]:
        """The store's part of a broker's settings. `address` may be a proxy's."""
        settings = {
            "s3.bucket.name": self.name,
            "s3.region": REGION,
            "s3.endpoint.url": f"http://{address or self.server.address}",
            "s3.path.style.access.enabled": "true",
        }
        if credentials:
            settings |= {"aws.access.key.id": ACCESS_KEY, "aws.secret.access.key": SECRET_KEY}
        return {"remote.log.storage.manager.class.name": "S3RemoteStorageManager"} | {
            f"rsm.config.storage.{key}": value for key, value in settings.items()
        }

    def _pages(self, query: Query, markers: Mapping[str, str]) -> Iterator[ElementTree.Element]:
        while True:
            page = ElementTree.fromstring(self.server.request("GET", f"/{self.name}", query))
            yield page
            if page.findtext("{*}IsTruncated") != "true":
                return
            query = {**query, **{k: page.findtext("{*}" + tag, "") for k, tag in markers.items()}}

    def keys(self, prefix: str = "") -> list[str]:
        query = {"list-type": "2", "prefix": prefix}
        pages = self._pages(query, {"continuation-token": "NextContinuationToken"})
        return [key.text or "" for page in pages for key in page.iterfind("{*}Contents/{*}Key")]

    def list_uploads(self) -> list[tuple[str, str]]:
        """Keys and ids."""
        markers = {"key-marker": "NextKeyMarker", "upload-id-marker": "NextUploadIdMarker"}
        return [
            (upload.findtext("{*}Key", ""), upload.findtext("{*}UploadId", ""))
            for page in self._pages({"uploads": ""}, markers)
            for upload in page.iterfind("{*}Upload")
        ]

    def unfinished_uploads(self) -> list[str]:
        """Their keys. MinIO forgets to list those that began before it last started."""
        return [key for key, upload_id in self.list_uploads() if upload_id not in self.strangers]

    def begin_upload(self, key: str) -> None:
        self.server.request("POST", f"/{self.name}/{key}", {"uploads": ""})

    def read(self, key: str) -> bytes:
        return self.server.request("GET", f"/{self.name}/{key}")

    def write(self, key: str, data: bytes) -> None:
        self.server.request("PUT", f"/{self.name}/{key}", body=data)

    def delete(self, key: str) -> None:
        self.server.request("DELETE", f"/{self.name}/{key}")
