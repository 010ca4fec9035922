"""Mocks on loopback: as much of S3 as Klamm uses, and the services that give keys to roles.

The S3 tests run against both this and MinIO, which keeps the mock honest. It has what MinIO lacks:
short pages, unfinished uploads listed by folder, and temporary keys of any issuer.
"""

import base64
import hashlib
import itertools
import json
import re
import ssl
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import parse_qsl, quote_plus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from crc32c import crc32c

from harness.http_proxy import Reply, Request, Server
from harness.minio import ACCESS_KEY, REGION, SECRET_KEY, Endpoint, signature

PAGE_SIZE = 3
LEAST_PART_BYTES = 5 << 20
CHECKSUM = "x-amz-checksum-crc32c"


def element(name: str, *children: str, **texts: object) -> str:
    leaves = (f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in texts.items())
    return f"<{name}>{''.join(leaves)}{''.join(children)}</{name}>"


def document(name: str, *children: str, **texts: object) -> Reply:
    return Reply(body=f'<?xml version="1.0"?>\n{element(name, *children, **texts)}'.encode())


def error(status: int, code: str, **details: str) -> Reply:
    return Reply(status, document("Error", Code=code, **details).body)


def _checksum(data: bytes) -> str:
    return base64.b64encode(crc32c(data).to_bytes(4, "big")).decode()


def _etag(data: bytes) -> str:
    return f'"{hashlib.sha256(data).hexdigest()[:32]}"'


@dataclass
class Keys:
    id: str
    secret: str
    token: str | None = None
    expires_at: float = float("inf")


@dataclass
class _Upload:
    key: str
    has_checksums: bool
    parts: dict[str, bytes] = field(default_factory=dict)


@dataclass
class _Bucket:
    objects: dict[str, bytes] = field(default_factory=dict)
    uploads: dict[str, _Upload] = field(default_factory=dict)


class MockS3(Server, Endpoint):
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(self._answer, tls)
        self.keys = {ACCESS_KEY: Keys(ACCESS_KEY, SECRET_KEY)}
        self.signers: list[str] = []  # The key's id for each request that was let in.
        self.buckets: dict[str, _Bucket] = {}
        self._numbers = itertools.count(1000)

    def issue(self, life_s: float = 3600) -> Keys:
        n = next(self._numbers)
        keys = Keys(f"ASIA{n}", f"s3cr3t/{n}", f"t0k3n+{n}/=", time.time() + life_s)
        self.keys[keys.id] = keys
        return keys

    def _refusal(self, request: Request) -> Reply | None:
        pattern = r"AWS4-HMAC-SHA256 Credential=(.*?)/(.*), ?SignedHeaders=(.*), ?Signature=(.*)"
        parts = re.fullmatch(pattern, request.headers["authorization"])
        assert parts
        key_id, scope, names, given = parts.groups()
        signed = {name: request.headers[name] for name in names.split(";")}
        assert {name for name in request.headers if name.startswith("x-amz-")} <= set(signed)
        assert signed["x-amz-content-sha256"] in (
            "UNSIGNED-PAYLOAD",
            hashlib.sha256(request.body).hexdigest(),
        )
        keys = self.keys.get(key_id)
        if scope.split("/")[1] != REGION:
            return error(400, "AuthorizationHeaderMalformed", Region=REGION)
        if not keys or keys.token != signed.get("x-amz-security-token"):
            return error(403, "InvalidAccessKeyId")
        if given != signature(keys.secret, scope, request.method, request.target, signed):
            return error(403, "SignatureDoesNotMatch")
        if keys.expires_at < time.time():
            return error(400, "ExpiredToken")
        self.signers.append(key_id)
        return None

    def _answer(self, request: Request) -> Reply:
        if refusal := self._refusal(request):
            return refusal
        name, is_virtual, _ = request.headers["host"].partition(".localhost")
        name, _, key = (name + request.path if is_virtual else request.path[1:]).partition("/")
        if request.method == "PUT" and not key:
            self.buckets[name] = _Bucket()
            return Reply()
        if name not in self.buckets:
            return error(404, "NoSuchBucket")
        if CHECKSUM in request.headers and request.headers[CHECKSUM] != _checksum(request.body):
            return error(400, "BadDigest")
        on_uploads = "uploads" in request.query or "uploadId" in request.query
        if not key:
            return (_list_uploads if on_uploads else _list)(self.buckets[name], request.query)
        return (self._on_upload if on_uploads else _on_object)(self.buckets[name], key, request)

    def _on_upload(self, bucket: _Bucket, key: str, request: Request) -> Reply:
        if "uploads" in request.query:
            upload_id = f"{next(self._numbers)}+/&="
            has_checksums = request.headers.get("x-amz-checksum-algorithm") == "CRC32C"
            bucket.uploads[upload_id] = _Upload(key, has_checksums)
            return document("InitiateMultipartUploadResult", UploadId=upload_id)
        upload = bucket.uploads.get(request.query["uploadId"])
        if not upload:
            return error(404, "NoSuchUpload")
        if request.method == "PUT":
            assert upload.has_checksums == (CHECKSUM in request.headers)
            upload.parts[request.query["partNumber"]] = request.body
            return Reply(headers={"etag": _etag(request.body)})
        del bucket.uploads[request.query["uploadId"]]
        if request.method == "DELETE":
            return Reply(HTTPStatus.NO_CONTENT)
        listed = ElementTree.fromstring(request.body)
        parts = [upload.parts[str(number + 1)] for number in range(len(listed))]
        for number, (part, data) in enumerate(zip(listed, parts, strict=True), 1):
            checksum = _checksum(data) if upload.has_checksums else None
            found = [part.findtext("{*}" + tag) for tag in ("PartNumber", "ETag", "ChecksumCRC32C")]
            assert found == [str(number), _etag(data), checksum]
            assert len(data) >= LEAST_PART_BYTES or number == len(parts)
        bucket.objects[key] = b"".join(parts)
        return document("CompleteMultipartUploadResult", Key=key)


def _on_object(bucket: _Bucket, key: str, request: Request) -> Reply:
    if request.method == "PUT":
        bucket.objects[key] = request.body
        return Reply(headers={"etag": _etag(request.body)})
    if request.method == "DELETE":
        bucket.objects.pop(key, None)
        return Reply(HTTPStatus.NO_CONTENT)
    if (data := bucket.objects.get(key)) is None:
        return error(404, "NoSuchKey")
    if "range" not in request.headers:
        return Reply(body=data)
    first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
    if first >= len(data):
        return error(416, "InvalidRange")
    span = f"bytes {first}-{min(last, len(data) - 1)}/{len(data)}"
    return Reply(HTTPStatus.PARTIAL_CONTENT, data[first : last + 1], {"content-range": span})


def _encoded(key: str, query: dict[str, str]) -> str:
    return quote_plus(key, safe="/") if query.get("encoding-type") == "url" else key


def _page(name: str, items: list[str], query: dict[str, str], **markers: str) -> Reply:
    return document(
        name,
        *items[:PAGE_SIZE],
        IsTruncated=str(len(items) > PAGE_SIZE).lower(),
        EncodingType=query.get("encoding-type", ""),
        **markers,
    )


def _list(bucket: _Bucket, query: dict[str, str]) -> Reply:
    after = base64.b64decode(query.get("continuation-token", "")).decode()
    keys = [
        key for key in sorted(bucket.objects) if key > after and key.startswith(query["prefix"])
    ]
    items = [element("Contents", Key=_encoded(key, query)) for key in keys]
    token = base64.b64encode(max(keys[:PAGE_SIZE], default="").encode()).decode()
    return _page("ListBucketResult", items, query, NextContinuationToken=token)


def _list_uploads(bucket: _Bucket, query: dict[str, str]) -> Reply:
    after = (query.get("key-marker", ""), query.get("upload-id-marker", ""))
    found = sorted((upload.key, upload_id) for upload_id, upload in bucket.uploads.copy().items())
    found = [one for one in found if one > after and one[0].startswith(query.get("prefix", ""))]
    items = [element("Upload", Key=_encoded(key, query), UploadId=id_) for key, id_ in found]
    key, id_ = max(found[:PAGE_SIZE], default=("", ""))
    markers = {"NextKeyMarker": _encoded(key, query), "NextUploadIdMarker": id_}
    return _page("ListMultipartUploadsResult", items, query, **markers)


class MockRoles(Server):
    """STS, a container's agent and an instance's metadata service, which issue a MockS3's keys.
    Each of the last three methods gives the variables that make Klamm use one."""

    ARN = "arn:aws:iam::123456789012:role/tier"
    SESSION = "imds-s3ss10n"

    def __init__(self, s3: MockS3) -> None:
        super().__init__(self._answer)
        self.s3 = s3
        self.proof = "pr00f.of+the/identity"  # The web identity's token, or the container's.
        self.life_s = 3600.0
        self.issued: list[Keys] = []
        self.fault: Reply | None = None

    def _issue(self, token_name: str) -> dict[str, object]:
        keys = self.s3.issue(self.life_s)
        self.issued.append(keys)
        expiry = datetime.fromtimestamp(keys.expires_at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        given = {"AccessKeyId": keys.id, "SecretAccessKey": keys.secret, "Expiration": expiry}
        return {**given, token_name: keys.token}

    def _answer(self, request: Request) -> Reply:
        if self.fault:
            return self.fault
        if request.method == "POST":
            return self._as_sts(dict(parse_qsl(request.body.decode())))
        if request.path.startswith("/latest/"):
            return self._as_instance(request)
        if request.headers.get("authorization") != self.proof:
            return Reply(HTTPStatus.FORBIDDEN)
        return Reply(body=json.dumps(self._issue("Token")).encode())

    def _as_sts(self, form: dict[str, str]) -> Reply:
        assert (form["Action"], form["Version"]) == ("AssumeRoleWithWebIdentity", "2011-06-15")
        assert form["RoleArn"] == self.ARN
        assert re.fullmatch(r"[\w+=,.@-]{2,64}", form["RoleSessionName"])
        if form["WebIdentityToken"] != self.proof:
            words = f"{form['WebIdentityToken']} is not valid"
            refusal = element("Error", Code="InvalidIdentityToken", Message=words)
            return Reply(HTTPStatus.BAD_REQUEST, document("ErrorResponse", refusal).body)
        keys = element("Credentials", **self._issue("SessionToken"))
        result = element("AssumeRoleWithWebIdentityResult", keys)
        return document("AssumeRoleWithWebIdentityResponse", result)

    def _as_instance(self, request: Request) -> Reply:
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            assert int(request.headers["x-aws-ec2-metadata-token-ttl-seconds"]) > 0
            return Reply(body=self.SESSION.encode())
        if request.headers.get("x-aws-ec2-metadata-token") != self.SESSION:
            return Reply(HTTPStatus.UNAUTHORIZED)
        role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        if not role:
            return Reply(body=b"tier@role")
        assert role == "tier@role"
        return Reply(body=json.dumps({"Code": "Success"} | self._issue("Token")).encode())

    def web_identity(self, token_file: object) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL_STS": self.url,
            "AWS_ROLE_ARN": self.ARN,
            "AWS_WEB_IDENTITY_TOKEN_FILE": str(token_file),
        }

    def container(self, token_file: object) -> dict[str, str]:
        return {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/v1/credentials?id=7",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(token_file),
        }

    def instance(self) -> dict[str, str]:
        """The lookup is switched on only together with this mock's address."""
        return {"AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url}
