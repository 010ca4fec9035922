"""The S3 store on the wire: how it addresses a bucket, and what it makes of faults."""

import itertools
import random
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import processes
from harness.http_proxy import HangUpError, Proxy, Reply
from harness.minio import SECRET_KEY
from harness.mock_aws import MockS3, document, error
from harness.object_store import HOME, StoreError
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no store of its own")

MIB = 1 << 20
LARGE = random.Random(2).randbytes(6 * MIB)
S3 = "rsm.config.storage.s3."

on_both = pytest.mark.parametrize(
    "server", ["mock_s3", pytest.param("minio", marks=pytest.mark.full)], indirect=True
)


@pytest.fixture
def server(request):
    return request.getfixturevalue(getattr(request, "param", "mock_s3"))


@pytest.fixture
def bucket(server):
    return server.new_bucket()


@pytest.fixture
def proxy(server):
    with Proxy(server.address) as proxy:
        yield proxy


@pytest.fixture
def settings(bucket, proxy):
    return bucket.settings(proxy.address) | {S3 + "multipart.upload.part.size": 5 * MIB}


@pytest.fixture
def store(new_store, settings):
    return new_store(settings)


def first(count, matches=lambda _: True):
    numbers = itertools.count()
    return lambda request: matches(request) and next(numbers) < count


def is_second_part(request):
    return request.query.get("partNumber") == "2"


def is_completion(request):
    return request.method == "POST" and "uploadId" in request.query


@on_both
def test_objects_lie_under_the_prefix_and_cluster(new_store, settings, bucket, proxy):
    store = new_store(settings | {"rsm.config.key.prefix": "logs/"})
    store.put("t/0.log", b"small")
    store.put("t/1.log", LARGE)
    for stranger in ("logs/cluster/t/not a key", "logs/cluster2/t/a", "cluster/t/b"):
        bucket.write(stranger, b"")
    assert store.keys() == ["t/0.log", "t/1.log"]
    assert bucket.read("logs/cluster/t/1.log") == LARGE
    assert [r.query.get("partNumber") for r in proxy.requests if r.method == "PUT"] == [
        None,
        "1",
        "2",
    ]
    assert len(proxy.connections) == 1


@on_both
def test_a_bucket_may_be_a_virtual_host(new_store, settings, bucket, proxy):
    endpoint = proxy.url.replace("127.0.0.1", "localhost")
    virtual = {S3 + "endpoint.url": endpoint, S3 + "path.style.access.enabled": "false"}
    store = new_store(settings | virtual)
    store.put("a", b"1")
    assert (store.keys(), bucket.keys()) == (["a"], [HOME + "a"])
    assert proxy.requests[0].headers["host"].startswith(f"{bucket.name}.localhost:")
    assert proxy.requests[0].path == f"/{HOME}a"


def test_a_certificate_is_checked(new_store, tmp_path, bucket, server):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=s3"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with MockS3(context) as secure:
        secure.buckets = server.buckets
        settings = bucket.settings() | {S3 + "endpoint.url": secure.url}
        with pytest.raises(StoreError, match=r"^KAFKA_STORAGE_ERROR: .*certificate.*AWS_CA_BUNDLE"):
            new_store(settings).put("a", b"0")
        new_store(settings, {"AWS_CA_BUNDLE": certificate}).put("a", b"1")
    assert bucket.read(HOME + "a") == b"1"


@on_both
@pytest.mark.parametrize("size", [1000, len(LARGE)])
def test_an_upload_that_is_damaged_on_its_way_is_sent_again(store, bucket, proxy, size):
    proxy.damage_uploads(first(2))
    store.put("a", LARGE[:size])
    assert proxy.struck > 0
    assert bucket.read(HOME + "a") == LARGE[:size]


@on_both
@pytest.mark.full
def test_checksums_can_be_left_out(new_store, settings, bucket, proxy):
    new_store(settings | {"rsm.config.storage.aws.checksum.check.enabled": "false"}).put("a", LARGE)
    assert bucket.read(HOME + "a") == LARGE
    assert not [name for r in proxy.requests for name in r.headers if "checksum" in name]


def hang_up(_):
    raise HangUpError


PASSING = {
    "internal error": lambda _: error(500, "InternalError"),
    "slow down": lambda _: error(503, "SlowDown"),
    "a gateway's page": lambda _: Reply(502, b"<html>Bad Gateway"),
    "too many requests": lambda _: Reply(429),
    "request timeout": lambda _: error(400, "RequestTimeout"),
    "broken connection": hang_up,
}


@pytest.mark.parametrize("fault", PASSING)
def test_every_call_outlasts_a_passing_fault(store, proxy, fault):
    for call, result in (
        (lambda: store.put("a", b"text"), None),
        (lambda: store.get("a", 1, 2), b"ex"),
        (store.keys, ["a"]),
        (lambda: store.delete("a"), None),
    ):
        proxy.inject(PASSING[fault], first(1))
        assert (call(), proxy.struck) == (result, 1)


@pytest.mark.full
def test_retries_back_off_and_end_with_the_last_cause(store, proxy):
    proxy.inject(PASSING["slow down"])
    with pytest.raises(
        StoreError, match=r"^REQUEST_TIMED_OUT: reading a in s3://bucket-"
    ) as raised:
        store.get("a", 0, 1, timeout_ms=500)
    assert "503 SlowDown" in str(raised.value) or "timed out" in str(raised.value)
    assert proxy.struck <= 5


def test_a_silent_connection_is_given_up_for_another(new_store, settings, bucket, proxy):
    store = new_store(settings | {S3 + "socket.timeout.ms": 200})
    bucket.write(HOME + "a", b"text")
    proxy.hang(first(1))
    assert store.get_all("a") == b"text"
    proxy.hang()
    with pytest.raises(StoreError, match=r"^REQUEST_TIMED_OUT"):
        store.get_all("a", timeout_ms=100)


def test_a_read_that_is_not_its_range_is_never_taken(store, bucket, proxy):
    def cut(request):
        reply = proxy.forward(request)
        reply.cut_after = 2
        return reply

    bucket.write(HOME + "a", b"0123456789")
    for fault in (
        cut,
        lambda _: Reply(206, b"0123", {"content-range": "bytes 0-3/10"}),
        lambda _: Reply(206, b"23", {"content-range": "bytes 2-3/10"}),
        lambda _: Reply(200, b"0123"),
    ):
        proxy.inject(fault, first(1))
        assert (store.get("a", 2, 4), proxy.struck) == (b"2345", 1)
    proxy.inject(lambda _: Reply(200, b"0123456789"))
    with pytest.raises(StoreError, match="more than the range"):
        store.get("a", 2, 4)


@on_both
def test_an_error_inside_a_200_is_a_failure_and_parts_are_not_sent_again(store, bucket, proxy):
    late_error = Reply(200, b"  \n" + error(200, "InternalError").body)
    proxy.inject(lambda _: late_error, first(1, is_completion))
    store.put("a", LARGE)
    assert bucket.read(HOME + "a") == LARGE
    assert [r.method for r in proxy.requests][:5] == ["POST", "PUT", "PUT", "POST", "POST"]


@on_both
@pytest.mark.parametrize("step", ["uploads", "uploadId"])
@pytest.mark.full
def test_a_lost_reply_leaves_the_object_and_no_upload(store, bucket, proxy, step):
    proxy.inject(
        lambda request: hang_up(proxy.forward(request)),
        first(1, lambda request: request.method == "POST" and step in request.query),
    )
    store.put("a", LARGE)
    assert (proxy.struck, bucket.unfinished_uploads()) == (1, [])
    assert bucket.read(HOME + "a") == LARGE


@on_both
def test_an_upload_that_fails_or_is_interrupted_is_aborted(store, bucket, proxy):
    proxy.inject(lambda _: error(403, "AccessDenied"), is_second_part)
    with pytest.raises(StoreError, match=r"part 2: access is denied .* need s3:PutObject"):
        store.put("a", LARGE)
    assert (bucket.keys(), bucket.unfinished_uploads()) == ([], [])

    proxy.hang(is_second_part)
    with ThreadPoolExecutor() as pool:
        put = pool.submit(store.put, "a", LARGE)
        wait_until(lambda: proxy.struck, "the second part")
        assert bucket.unfinished_uploads() == [HOME + "a"]
        store.interrupt()
        with pytest.raises(StoreError, match=r"^KAFKA_STORAGE_ERROR: .*interrupted"):
            put.result()
    assert (bucket.keys(), bucket.unfinished_uploads()) == ([], [])


@pytest.mark.full
def test_an_upload_that_keeps_moving_outlasts_its_deadline(store, bucket, proxy):
    proxy.slow(0.7, lambda request: request.method == "PUT")
    store.put("a", LARGE * 5, timeout_ms=3000)
    assert bucket.read(HOME + "a") == LARGE * 5


@pytest.mark.full
@pytest.mark.parametrize("server", ["minio"], indirect=True)
def test_a_large_upload_is_not_held_in_memory(new_store, bucket, tmp_path):
    store = new_store(bucket.settings(), {"ASAN_OPTIONS": "quarantine_size_mb=1"})
    store.put("a", b"")
    before = processes.memory_bytes(store.process.pid, "VmHWM")
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(200 * MIB)
    store.call("put", "a", file=file.name, size=200 * MIB)
    assert processes.memory_bytes(store.process.pid, "VmHWM") - before < 16 * MIB
    assert store.get("a", 200 * MIB - 1, 1) == b"\0"


@on_both
def test_deleting_aborts_the_uploads_of_that_key_alone(store, bucket):
    for key in ["a"] * 7 + ["ab"]:
        bucket.begin_upload(HOME + key)
    store.delete("a")
    assert bucket.unfinished_uploads() == [HOME + "ab"]


def test_a_listing_has_unfinished_uploads_too(store, bucket):
    keys = [f"t/{number}" for number in range(8)]
    for key in keys[:4]:
        bucket.write(HOME + key, b"")
    for key in keys[2:]:
        bucket.begin_upload(HOME + key)
    assert store.keys("t/") == keys


@pytest.mark.full
@pytest.mark.parametrize("server", ["minio"], indirect=True)
def test_a_listing_goes_past_a_thousand_keys(store, bucket):
    keys = [f"t/{number:04}" for number in range(1005)]
    for key in keys:
        bucket.write(HOME + key, b"")
    assert store.keys("t/") == keys


def test_a_listing_is_whole_or_fails(store, proxy):
    stuck = document("ListBucketResult", IsTruncated="true", NextContinuationToken="same")
    proxy.inject(lambda _: stuck)
    with pytest.raises(StoreError, match="cut short"):
        store.keys()
    proxy.inject(lambda _: Reply(200, b"<html>Welcome</html>"), first(1))
    assert (store.keys(), len(proxy.requests)) == ([], 2 + 1 + 2)


def test_deleting_works_without_the_right_to_list_uploads(store, bucket, proxy):
    proxy.inject(lambda _: error(403, "AccessDenied"), lambda request: "uploads" in request.query)
    store.put("a", b"")
    store.delete("a")
    assert (store.keys(), bucket.keys()) == ([], [])
    assert store.log().count("need s3:ListBucketMultipartUploads") == 1


@on_both
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("s3.bucket.name", "absent", "there is no such bucket at 127.0.0.1"),
        ("s3.region", "us-west-2", "is in the region eu-north-1, but s3.region is us-west-2"),
        ("aws.access.key.id", "nobody", "does not accept the keys from rsm.config.storage.aws"),
        ("aws.secret.access.key", "s3cr3t", "does not accept the keys .*SignatureDoesNotMatch"),
    ],
)
def test_a_wrong_setting_is_named_at_once(new_store, settings, proxy, key, value, message):
    store = new_store(settings | {f"rsm.config.storage.{key}": value})
    calls = [store.get_all, store.delete, lambda key: store.put(key, b"small")]
    for call in [*calls, lambda _: store.keys()]:
        with pytest.raises(StoreError, match=f"^KAFKA_STORAGE_ERROR: .*{message}") as raised:
            call("a")
        assert "s3cr3t" not in str(raised.value) + store.log()
    assert len(proxy.requests) == 4


@on_both
def test_a_refusal_that_comes_during_an_upload_is_heard(new_store, bucket):
    store = new_store(bucket.settings() | {S3 + "bucket.name": "absent"})
    for size in (MIB - 1, len(LARGE)):
        with pytest.raises(StoreError, match=r"^KAFKA_STORAGE_ERROR: .*no such bucket"):
            store.put("a", LARGE[:size])


def test_other_refusals_are_explained(store, proxy):
    moved = error(301, "PermanentRedirect")
    moved.headers = {"x-amz-bucket-region": "ap-south-1"}
    for reply, message in (
        (moved, "is in the region ap-south-1"),
        (error(307, "TemporaryRedirect"), "check s3.region and s3.endpoint.url"),
        (error(403, "RequestTimeTooSkewed"), "clock is too far"),
        (error(403, "AccessDenied"), "need s3:GetObject and s3:ListBucket"),
        (Reply(404, b"Not Found"), "answered HTTP 404$"),
        (error(403, "InvalidObjectState", Message="Archived"), "InvalidObjectState: Archived$"),
        (error(400, "Odd", Message=f"Is it {SECRET_KEY}?"), r"Odd: \(withheld"),
    ):
        proxy.inject(lambda _, reply=reply: reply)
        with pytest.raises(StoreError, match=f"^KAFKA_STORAGE_ERROR: .*{message}"):
            store.get_all("a")
