import java.time.Duration;
import java.util.Map;
import org.apache.kafka.connect.mirror.RemoteClusterUtils;

/** ReadCheckpoints BOOTSTRAP SOURCE_ALIAS GROUP: prints what Kafka's own reader makes of them. */
public class ReadCheckpoints {
    public static void main(String[] args) throws Exception {
        Map<String, Object> properties = Map.of("bootstrap.servers", args[0]);
        RemoteClusterUtils.translateOffsets(properties, args[1], args[2], Duration.ofSeconds(60))
            .forEach((partition, found) ->
                System.out.println(partition + " " + found.offset() + " " + found.metadata()));
    }
}
