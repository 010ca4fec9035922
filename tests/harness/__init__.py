"""Runs Klamm or Apache Kafka from the same properties, and talks to either.

node        a broker process: start, stop, kill, restart, and whether it stayed healthy
cluster     several nodes, of any roles: who leads, who is in sync, and records in and out
load        a stock producer that runs in the background and notes what was acknowledged
processes   a process's children, and freezing and measuring them
relay       a loopback TCP relay whose connections can be reset
refusal     a start-up that Klamm declines, and that it changed nothing
kafka       Kafka's tools, class path and message definitions, through scripts/kafka
codec       any message at any version as a dict, driven by Kafka's own definitions
connection  framing and correlation: send, pipeline or corrupt requests
batches     record batches, sound and broken
client      the everyday requests, one call each
groups      a classic group member that moves one request at a time
modern_groups
            the same for consumer groups (KIP-848) and share groups (KIP-932)
errors      Kafka's error codes
wait        waiting on conditions

Nothing here shares code with the broker or imports pytest; tests/conftest.py has the fixtures.
"""
