import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListShareGroupOffsetsSpec;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Consumer and share groups with Java's client, for test_modern_groups.py.
 * Usage: ModernGroups STORY BROKER TOPIC GROUP
 */
public class ModernGroups {
    static final int PARTITIONS = 4;
    static final Duration MOMENT = Duration.ofMillis(20);
    static final StringDeserializer TEXT = new StringDeserializer();
    static String broker, topic, group;
    static Admin admin;

    static Map<String, Object> settings(String clientId, String rack, Map<String, Object> more) {
        var all = new HashMap<>(more);
        all.putAll(Map.of("bootstrap.servers", broker, "group.id", group, "client.id", clientId,
            "fetch.max.wait.ms", 50));
        if (rack != null)
            all.put("client.rack", rack);
        return all;
    }

    /** Commits before it gives up a partition, so that no record is read twice. */
    static class Member extends KafkaConsumer<String, String> implements ConsumerRebalanceListener {
        Member(String name, String rack, String protocol) {
            super(settings(name, rack, protocolSettings(protocol)), TEXT, TEXT);
            subscribe(List.of(topic), this);
        }

        static Map<String, Object> protocolSettings(String protocol) {
            var all = new HashMap<String, Object>(Map.of("group.protocol", protocol,
                "auto.offset.reset", "earliest", "enable.auto.commit", false));
            if (protocol.equals("classic"))
                all.put("heartbeat.interval.ms", 100);
            return all;
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            commitSync();
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            throw new IllegalStateException("lost " + partitions);
        }
    }

    /** Writes numbers, and prints those that members read. */
    static class Traffic extends KafkaProducer<String, String> {
        int sent, received;

        Traffic() {
            super(Map.of("bootstrap.servers", broker), new StringSerializer(),
                new StringSerializer());
        }

        /** Writes until the members have equal shares, and reads until they have caught up. */
        void flowUntilBalanced(Member... members) throws Exception {
            int share = PARTITIONS / members.length;
            do {
                for (int partition = 0; partition < PARTITIONS; partition++)
                    send(new ProducerRecord<>(topic, partition, null, "" + sent++));
                read(members);
            } while (!List.of(members).stream().allMatch(m -> m.assignment().size() == share));
            while (received < sent)
                read(members);
        }

        void read(Member... members) {
            for (Member member : members)
                for (var record : member.poll(MOMENT)) {
                    System.out.println("read " + record.value());
                    received++;
                }
        }
    }

    static void describeConsumers() throws Exception {
        var description = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
        var racks = new TreeMap<String, String>();
        for (var member : description.members())
            racks.put(member.clientId(), member.rackId().orElse("none"));
        System.out.println(description.type() + " " + racks);
    }

    /** A second member comes and goes. The first has the given protocol. */
    static void visit(String protocol) throws Exception {
        try (var traffic = new Traffic(); var host = new Member("host", "east", protocol)) {
            traffic.flowUntilBalanced(host);
            describeConsumers();
            try (var guest = new Member("guest", null, "consumer")) {
                traffic.flowUntilBalanced(host, guest);
                describeConsumers();
            }
            traffic.flowUntilBalanced(host);
            describeConsumers();
            System.out.println("sent " + traffic.sent);
        }
    }

    /** Does to each record what its value says, the first time, and accepts it after that. */
    static void share(int deliveries) throws Exception {
        Map<String, Object> explicit = Map.of("share.acknowledgement.mode", "explicit");
        try (var consumer = new KafkaShareConsumer<>(settings("a", "east", explicit), TEXT, TEXT)) {
            consumer.subscribe(List.of(topic));
            var seen = new ArrayList<String>();
            while (seen.size() < deliveries) {
                for (var record : consumer.poll(MOMENT)) {
                    boolean isNew = !seen.contains(record.value());
                    seen.add(record.value());
                    System.out.println(record.value() + " " + record.deliveryCount().get());
                    consumer.acknowledge(record,
                        isNew ? AcknowledgeType.valueOf(record.value()) : AcknowledgeType.ACCEPT);
                }
                for (var failure : consumer.commitSync().values())
                    if (failure.isPresent())
                        throw failure.get();
            }
        }
        var wanted = Map.of(group, new ListShareGroupOffsetsSpec());
        for (var each : admin.listShareGroupOffsets(wanted).all().get().get(group).values())
            System.out.println("lag " + each.lag().get());
    }

    static void shareRacks() throws Exception {
        try (var a = new KafkaShareConsumer<>(settings("a", "east", Map.of()), TEXT, TEXT);
             var b = new KafkaShareConsumer<>(settings("b", null, Map.of()), TEXT, TEXT)) {
            a.subscribe(Set.of(topic));
            b.subscribe(Set.of(topic));
            var racks = new TreeMap<String, String>();
            while (racks.size() < 2) {
                a.poll(MOMENT);
                b.poll(MOMENT);
                var description = admin.describeShareGroups(List.of(group)).all().get().get(group);
                for (var member : description.members())
                    racks.put(member.clientId(), member.rackId().orElse("none"));
            }
            System.out.println(racks);
        }
    }

    public static void main(String[] args) throws Exception {
        broker = args[1];
        topic = args[2];
        group = args[3];
        try (var opened = Admin.create(Map.of("bootstrap.servers", broker))) {
            admin = opened;
            switch (args[0]) {
                case "consumer", "classic" -> visit(args[0]);
                case "share" -> share(6);
                case "share-racks" -> shareRacks();
                default -> throw new IllegalArgumentException("no story is called " + args[0]);
            }
        }
    }
}
