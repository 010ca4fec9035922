import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.server.log.remote.storage.LogSegmentData;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteResourceNotFoundException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageManager;

/**
 * Gives Kafka a folder for tiered storage, under the name and settings that Klamm's has. Its logs
 * lie where Klamm's do, with "kafka" in place of the cluster's id. It is for small segments.
 */
public class FileSystemRemoteStorageManager implements RemoteStorageManager {
    private Path root;

    @Override
    public void configure(Map<String, ?> settings) {
        root = Path.of((String) settings.get("storage.root"), "kafka");
    }

    private Path path(RemoteLogSegmentMetadata segment, Object kind) {
        var partition = segment.topicIdPartition();
        var name = "%020d-%s.%s".formatted(
                segment.startOffset(), segment.remoteLogSegmentId().id(), kind);
        return root.resolve(partition.topicId().toString())
                .resolve(partition.topicPartition().toString())
                .resolve(name);
    }

    @Override
    public Optional<RemoteLogSegmentMetadata.CustomMetadata> copyLogSegmentData(
            RemoteLogSegmentMetadata segment, LogSegmentData data) throws RemoteStorageException {
        try {
            Files.createDirectories(path(segment, "log").getParent());
            var epochs = new byte[data.leaderEpochIndex().remaining()];
            data.leaderEpochIndex().duplicate().get(epochs);
            Files.write(path(segment, IndexType.LEADER_EPOCH), epochs);
            copy(data.offsetIndex(), path(segment, IndexType.OFFSET));
            copy(data.timeIndex(), path(segment, IndexType.TIMESTAMP));
            copy(data.producerSnapshotIndex(), path(segment, IndexType.PRODUCER_SNAPSHOT));
            if (data.transactionIndex().isPresent()) {
                copy(data.transactionIndex().get(), path(segment, IndexType.TRANSACTION));
            }
            copy(data.logSegment(), path(segment, "log"));
            return Optional.empty();
        } catch (IOException error) {
            throw new RemoteStorageException(error);
        }
    }

    private static void copy(Path from, Path to) throws IOException {
        Files.copy(from, to, StandardCopyOption.REPLACE_EXISTING);
    }

    private static InputStream read(Path path, int first, long end) throws RemoteStorageException {
        try {
            var bytes = Files.readAllBytes(path);
            return new ByteArrayInputStream(bytes, first, (int) Math.min(end, bytes.length) - first);
        } catch (NoSuchFileException error) {
            throw new RemoteResourceNotFoundException(error);
        } catch (IOException error) {
            throw new RemoteStorageException(error);
        }
    }

    @Override
    public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int first)
            throws RemoteStorageException {
        return read(path(segment, "log"), first, Long.MAX_VALUE);
    }

    @Override
    public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int first, int last)
            throws RemoteStorageException {
        return read(path(segment, "log"), first, last + 1L);
    }

    @Override
    public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type)
            throws RemoteStorageException {
        return read(path(segment, type), 0, Long.MAX_VALUE);
    }

    @Override
    public void deleteLogSegmentData(RemoteLogSegmentMetadata segment)
            throws RemoteStorageException {
        try {
            for (var type : IndexType.values()) {
                Files.deleteIfExists(path(segment, type));
            }
            Files.deleteIfExists(path(segment, "log"));
        } catch (IOException error) {
            throw new RemoteStorageException(error);
        }
    }

    @Override
    public void close() {}
}
