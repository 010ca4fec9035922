import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.common.TopicIdPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.server.log.remote.metadata.storage.RemoteLogMetadataTopicPartitioner;
import org.apache.kafka.server.log.remote.metadata.storage.RemoteLogSegmentMetadataSnapshot;
import org.apache.kafka.server.log.remote.metadata.storage.serialization.RemoteLogMetadataSerde;
import org.apache.kafka.server.log.remote.storage.RemoteLogMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentId;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata.CustomMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadataUpdate;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentState;
import org.apache.kafka.server.log.remote.storage.RemotePartitionDeleteMetadata;
import org.apache.kafka.server.log.remote.storage.RemotePartitionDeleteState;

/**
 * Prints records of every type, as Kafka serializes and partitions them: a line for each, with its
 * partition of 7 and its value in hex. They leave three segments in each of 20 partitions.
 */
public class RemoteLogRecords {
    static final RemoteLogMetadataSerde SERDE = new RemoteLogMetadataSerde();
    static final Optional<CustomMetadata> CUSTOM = Optional.of(new CustomMetadata(new byte[] {1}));

    static void print(TopicIdPartition partition, RemoteLogMetadata record) {
        int shard = new RemoteLogMetadataTopicPartitioner(7).metadataPartition(partition);
        System.out.println(shard + " " + HexFormat.of().formatHex(SERDE.serialize(record)));
    }

    static RemoteLogSegmentMetadata printSegment(TopicIdPartition partition, int lastState) {
        var id = new RemoteLogSegmentId(partition, new Uuid(partition.partition(), lastState));
        long start = 100L * lastState;
        var segment = new RemoteLogSegmentMetadata(id, start, start + 99, 5, 1, 6, 4096, CUSTOM,
            RemoteLogSegmentState.COPY_SEGMENT_STARTED, Map.of(0, start, 3, start + 50), true);
        print(partition, segment);
        for (byte state = 1; state <= lastState; state++) {
            print(partition, new RemoteLogSegmentMetadataUpdate(
                id, 7, CUSTOM, RemoteLogSegmentState.forId(state), 2));
        }
        return segment;
    }

    public static void main(String[] arguments) {
        for (int index = 0; index <= 20; index++) {
            var topicId = new Uuid(0x9e3779b97f4a7c15L * (index + 1), -31L * index);
            var partition = new TopicIdPartition(topicId, index, "events");
            for (int lastState = 0; lastState < 3; lastState++) {
                printSegment(partition, lastState);
            }
            var deleted = printSegment(partition, 3);
            if (index == 20) {
                print(partition, RemoteLogSegmentMetadataSnapshot.create(deleted));
                for (var state : RemotePartitionDeleteState.values()) {
                    print(partition, new RemotePartitionDeleteMetadata(partition, state, 8, 1));
                }
            }
        }
    }
}
