"""The Python clients, for test_cluster_clients.py. Usage: stream.py CLIENT BROKERS TOPIC GROUP"""

import select
import sys

import confluent_kafka
import kafka

POLL_MS = 5


def stream(send, poll):
    sent = received = 0
    while (is_open := not select.select([sys.stdin], [], [], 0)[0]) or received < sent:
        if is_open:
            send(b"%d" % sent)
            sent += 1
        for value in poll():
            print(value.decode(), flush=True)
            received += 1
    return sent


def with_librdkafka(brokers, topic, group):
    producer = confluent_kafka.Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )
    consumer.subscribe([topic])
    errors = []
    sent = stream(
        lambda value: producer.produce(topic, value, on_delivery=lambda e, _: errors.append(e)),
        lambda: [
            each.value() for each in consumer.consume(500, POLL_MS / 1000) if not each.error()
        ],
    )
    producer.flush()
    assert errors == [None] * sent
    consumer.commit(asynchronous=False)
    consumer.close()
    return sent


def with_kafka_python(brokers, topic, group):
    producer = kafka.KafkaProducer(bootstrap_servers=brokers, enable_idempotence=True)
    consumer = kafka.KafkaConsumer(
        topic,
        bootstrap_servers=brokers,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    )
    # Else it may have to rejoin, and it never takes up a rejoin during which a poll has run out.
    consumer.partitions_for_topic(topic)
    sends = []
    sent = stream(
        lambda value: sends.append(producer.send(topic, value)),
        lambda: [each.value for records in consumer.poll(POLL_MS).values() for each in records],
    )
    for send in sends:
        send.get()
    producer.close()
    consumer.commit()
    consumer.close()
    return sent


if __name__ == "__main__":
    client = {"librdkafka": with_librdkafka, "kafka-python": with_kafka_python}[sys.argv[1]]
    print("sent", client(*sys.argv[2:]))
