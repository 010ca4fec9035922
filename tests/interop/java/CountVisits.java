import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * Counts visits by region and second: CountVisits VISITS USERS COUNTS [KEY=VALUE]...
 *
 * <p>A visit's value is its user, and USERS gives each user's region. For each line of input it
 * prints how many partitions each instance has. It closes when its input does, and dies at any error
 * that Kafka Streams does not handle itself.
 */
public class CountVisits {
    public static void main(String[] args) throws Exception {
        var settings = new Properties();
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        for (int i = 3; i < args.length; i++) {
            settings.put(args[i].split("=")[0], args[i].split("=", 2)[1]);
        }
        var builder = new StreamsBuilder();
        builder.<String, String>stream(args[0])
                .selectKey((visit, user) -> user)
                .leftJoin(
                        builder.<String, String>table(args[1]),
                        (user, region) -> String.valueOf(region))
                .groupBy((user, region) -> region)
                .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofSeconds(1), Duration.ofDays(1)))
                .count(Materialized.as("counts"))
                .toStream()
                .map((key, n) -> KeyValue.pair(key.key() + "@" + key.window().start(), "" + n))
                .to(args[2]);

        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.setUncaughtExceptionHandler(error -> {
                error.printStackTrace();
                Runtime.getRuntime().halt(1);
                return null;
            });
            streams.start();
            var input = new BufferedReader(new InputStreamReader(System.in));
            while (input.readLine() != null) {
                var hosts = new TreeMap<String, Integer>();
                if (streams.state() == KafkaStreams.State.RUNNING) {
                    for (var each : streams.metadataForAllStreamsClients()) {
                        hosts.put(each.host(), each.topicPartitions().size());
                    }
                }
                System.out.println(hosts);
            }
        }
    }
}
