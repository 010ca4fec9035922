import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives a broker with Java's client, for test_java.py. Usage: Clients STORY BROKER TOPIC GROUP */
public class Clients {
    static String broker, topic, group;

    /** A consumer in the group, which prints what each rebalance takes from it or gives it. */
    static class Member extends KafkaConsumer<String, String> implements ConsumerRebalanceListener {
        final String name;

        Member(String name, Map<String, Object> settings) {
            super(withDefaults(settings), new StringDeserializer(), new StringDeserializer());
            this.name = name;
            subscribe(List.of(topic), this);
        }

        static Map<String, Object> withDefaults(Map<String, Object> settings) {
            var all = new HashMap<>(settings);
            all.putAll(Map.of("bootstrap.servers", broker, "group.id", group,
                "auto.offset.reset", "earliest", "enable.auto.commit", false,
                "heartbeat.interval.ms", 100, "fetch.max.wait.ms", 50));
            return all;
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            report("gains", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            commitSync();
            report("yields", partitions);
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            report("loses", partitions);
        }

        void report(String what, Collection<TopicPartition> partitions) {
            if (!partitions.isEmpty())
                System.out.println(name + " " + what + " " + partitions.size());
        }
    }

    static void pollUntilEachHas(int partitions, Member... members) {
        while (!List.of(members).stream().allMatch(m -> m.assignment().size() == partitions))
            for (Member member : members)
                member.poll(Duration.ofMillis(20));
    }

    /** Writes 100 records with each codec, then reads them all back and prints them. */
    static void roundTrip() throws Exception {
        var codecs = List.of("none", "gzip", "snappy", "lz4", "zstd");
        for (String codec : codecs) {
            Map<String, Object> settings =
                Map.of("bootstrap.servers", broker, "compression.type", codec, "linger.ms", 50);
            var text = new StringSerializer();
            try (var producer = new KafkaProducer<>(settings, text, text)) {
                var sends = new ArrayList<Future<RecordMetadata>>();
                for (int n = 0; n < 100; n++)
                    sends.add(producer.send(new ProducerRecord<>(topic, codec + "-" + n)));
                for (var send : sends)
                    send.get();
            }
        }
        try (var member = new Member("reader", Map.of())) {
            var values = new ArrayList<String>();
            while (values.size() < 100 * codecs.size())
                member.poll(Duration.ofMillis(100)).forEach(record -> values.add(record.value()));
            System.out.println(String.join(" ", values));
        }
    }

    /** A second member comes and goes, on a topic of four partitions. */
    static void cooperative() {
        Map<String, Object> settings = Map.of("partition.assignment.strategy",
            "org.apache.kafka.clients.consumer.CooperativeStickyAssignor");
        try (var first = new Member("first", settings)) {
            pollUntilEachHas(4, first);
            try (var second = new Member("second", settings)) {
                pollUntilEachHas(2, first, second);
            }
            pollUntilEachHas(4, first);
        }
    }

    /** Two static members share four partitions, and each restarts. Prints who holds what. */
    static void staticMembers() {
        var members = new Member[] {staticMember("a"), staticMember("b")};
        pollUntilEachHas(2, members);
        printHoldings(members);
        for (int i = 0; i < members.length; i++) {
            members[i].close();
            members[i] = staticMember(members[i].name);
            pollUntilEachHas(2, members);
            printHoldings(members);
        }
        for (Member member : members)
            member.close();
    }

    static Member staticMember(String name) {
        return new Member(name, Map.of("group.instance.id", name));
    }

    static void printHoldings(Member... members) {
        System.out.println("holdings " + List.of(members).stream()
            .map(m -> m.name + " generation " + m.groupMetadata().generationId() + " "
                + m.assignment().stream().map(TopicPartition::partition).sorted().toList())
            .collect(Collectors.joining(", ")));
    }

    /** See test_cluster_clients.py. */
    static void stream() throws Exception {
        var input = CompletableFuture.supplyAsync(() -> new Scanner(System.in).hasNext());
        var text = new StringSerializer();
        var sends = new ArrayList<Future<RecordMetadata>>();
        Map<String, Object> settings = Map.of("bootstrap.servers", broker);
        try (var producer = new KafkaProducer<>(settings, text, text);
             var consumer = new KafkaConsumer<>(Member.withDefaults(Map.of()),
                 new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (int received = 0; !input.isDone() || received < sends.size();) {
                if (!input.isDone())
                    sends.add(producer.send(new ProducerRecord<>(topic, "" + sends.size())));
                for (var record : consumer.poll(Duration.ofMillis(5))) {
                    System.out.println(record.value());
                    received++;
                }
            }
            for (var send : sends)
                send.get();
            consumer.commitSync();
        }
        System.out.println("sent " + sends.size());
    }

    public static void main(String[] args) throws Exception {
        broker = args[1];
        topic = args[2];
        group = args[3];
        switch (args[0]) {
            case "round-trip" -> roundTrip();
            case "cooperative" -> cooperative();
            case "static" -> staticMembers();
            case "stream" -> stream();
            default -> throw new IllegalArgumentException("no story is called " + args[0]);
        }
    }
}
