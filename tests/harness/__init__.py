"""Runs Klamm or Apache Kafka from the same properties, and talks to either.

node        a broker process: start, stop, kill, restart, and whether it stayed healthy
cluster     several nodes, of any roles: who leads, who is in sync, and records in and out
load        a stock producer that runs in the background and notes what was acknowledged
processes   a process's children, and freezing and measuring them
relay       a loopback TCP relay whose connections can be reset
minio       an S3 server, and its buckets
mock_aws    mocks of S3, and of the services that give keys to roles
object_store
            tiered storage's object store, called without a broker
http_proxy  a mock HTTP server, and a proxy that can be slow, hung or down, or damage bodies
refusal     a start-up that Klamm declines, and that it changed nothing
kafka       Kafka's tools, class path and message definitions, through scripts/kafka
codec       any message at any version as a dict, driven by Kafka's own definitions
connection  framing and correlation: send, pipeline or corrupt requests
batches     record batches, sound and broken
client      the everyday requests, one call each
groups      a classic group member that moves one request at a time
modern_groups
            the same for consumer groups (KIP-848) and share groups (KIP-932)
streams_groups
            the same for streams groups (KIP-1071)
transactions
            a transactional producer of either protocol, and reading under read_committed
security    secured listeners, and how each kind of client logs in to them
certificates
            authorities and what they issue, as PEM, PKCS12 and JKS
sasl        a client's side of PLAIN, SCRAM and OAUTHBEARER
dumps       internal topics' records, as Kafka's dump-log tool decodes them
errors      Kafka's error codes
wait        waiting on conditions

Nothing here shares code with the broker or imports pytest; tests/conftest.py has the fixtures.
"""

import os


def _keep_away_from_aws() -> None:
    """No process that a test starts may find the user's credentials, or ask an instance's metadata
    service for some. They all inherit this environment, or are given less."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.environ["AWS_CONFIG_FILE"] = os.devnull
    unproxied = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    if unproxied != "*":
        os.environ["no_proxy"] = f"127.0.0.1,localhost,{unproxied}".rstrip(",")


_keep_away_from_aws()
