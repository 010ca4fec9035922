import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.server.config.AbstractKafkaConfig;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Prints Kafka's settings, a line each: table, name, type, whether internal, default. */
public class SettingsTables {
    public static void main(String[] arguments) {
        print("broker", AbstractKafkaConfig.CONFIG_DEF.configKeys());
        print("topic", LogConfig.configKeys());
    }

    private static void print(String table, Map<String, ConfigDef.ConfigKey> keys) {
        for (ConfigDef.ConfigKey key : keys.values()) {
            String initial =
                key.hasDefault() ? ConfigDef.convertToString(key.defaultValue, key.type) : "required";
            System.out.printf(
                "%s\t%s\t%s\t%s\t%s%n", table, key.name, key.type, key.internalConfig, initial);
        }
    }
}
