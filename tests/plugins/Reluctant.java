package tests;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.errors.RetriableException;
import org.apache.kafka.connect.transforms.Transformation;

/** reluctant_transform.c, for Kafka's worker. */
public class Reluctant<R extends ConnectRecord<R>> implements Transformation<R> {
    private int refusals;
    private int refused;

    @Override
    public ConfigDef config() {
        return new ConfigDef()
                .define("refusals", ConfigDef.Type.INT, 0, ConfigDef.Importance.HIGH, "For each record.");
    }

    @Override
    public void configure(Map<String, ?> settings) {
        refusals = (Integer) config().parse(settings).get("refusals");
    }

    @Override
    public R apply(R record) {
        if (refused++ < refusals) {
            throw new RetriableException("not just yet");
        }
        refused = 0;
        return record;
    }

    @Override
    public void close() {}
}
