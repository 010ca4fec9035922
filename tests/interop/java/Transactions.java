import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Plays the story of test_transactions.py with Java's client.
 * Usage: Transactions BROKER SOURCE SINK NAME GROUP_PROTOCOL
 */
public class Transactions {
    static String broker, source, sink, name, groupProtocol;

    static KafkaProducer<String, String> producer() {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "transactional.id", name);
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    static KafkaConsumer<String, String> consumer() {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "group.id", name,
            "group.protocol", groupProtocol, "isolation.level", "read_committed",
            "auto.offset.reset", "earliest", "enable.auto.commit", false, "max.poll.records", 1,
            "fetch.max.wait.ms", 50);
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    static ConsumerRecord<String, String> next(KafkaConsumer<String, String> consumer) {
        while (true)
            for (var record : consumer.poll(Duration.ofMillis(50)))
                return record;
    }

    /** Begins a transaction that holds the next record's copy and offset. */
    static ConsumerRecord<String, String> transform(
        KafkaConsumer<String, String> consumer, KafkaProducer<String, String> producer)
        throws Exception {
        var record = next(consumer);
        producer.beginTransaction();
        producer.send(new ProducerRecord<>(sink, record.value().toUpperCase())).get();
        var offsets =
            Map.of(new TopicPartition(source, 0), new OffsetAndMetadata(record.offset() + 1));
        producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
        return record;
    }

    public static void main(String[] args) throws Exception {
        broker = args[0];
        source = args[1];
        sink = args[2];
        name = args[3];
        groupProtocol = args[4];

        try (var consumer = consumer(); var producer = producer()) {
            consumer.subscribe(List.of(source));
            var record = transform(consumer, producer);
            producer.commitTransaction();
            System.out.println("committed " + record.value());

            record = transform(consumer, producer);
            producer.abortTransaction();
            consumer.seek(new TopicPartition(source, 0), record.offset());
            System.out.println("aborted " + record.value());

            record = transform(consumer, producer);
            producer().close();
            try {
                producer.commitTransaction();
            } catch (ProducerFencedException e) {
                System.out.println("fenced " + record.value());
            }
        }
        try (var consumer = consumer(); var producer = producer()) {
            consumer.subscribe(List.of(source));
            var record = transform(consumer, producer);
            producer.commitTransaction();
            System.out.println("committed " + record.value());
        }
        try (var consumer = consumer()) {
            consumer.assign(List.of(new TopicPartition(sink, 0)));
            var read = new ArrayList<String>();
            while (read.size() < 2) {
                var record = next(consumer);
                read.add(record.value() + "@" + record.offset());
            }
            System.out.println("read " + String.join(" ", read));
        }
    }
}
