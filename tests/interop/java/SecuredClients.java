import java.io.FileReader;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * For test_security.py. Usage: SecuredClients TOPIC FILE...
 * With each file's properties it sends a record and reads it back, and prints how that went.
 */
public class SecuredClients {
    static double metric(KafkaProducer<?, ?> producer, String name) {
        return producer.metrics().entrySet().stream().filter(e -> e.getKey().name().equals(name))
            .mapToDouble(e -> (Double) e.getValue().metricValue()).sum();
    }

    static String roundTrip(String topic, Properties settings) throws Exception {
        var text = new StringSerializer();
        var record = new ProducerRecord<String, String>(topic, settings.getProperty("client.id"));
        long offset;
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            boolean awaitsRenewal = record.value().equals("renewed");
            do
                offset = producer.send(record).get().offset();
            while (awaitsRenewal && metric(producer, "successful-reauthentication-total") < 3);
        } catch (ExecutionException failure) {
            return failure.getCause().getClass().getSimpleName();
        }
        var untext = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, untext, untext)) {
            var partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            consumer.seek(partition, offset);
            while (true)
                for (var found : consumer.poll(Duration.ofMillis(100)))
                    return found.value();
        }
    }

    public static void main(String[] args) throws Exception {
        for (String file : List.of(args).subList(1, args.length)) {
            var settings = new Properties();
            settings.load(new FileReader(file));
            System.out.println(roundTrip(args[0], settings));
        }
    }
}
