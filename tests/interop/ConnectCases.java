import com.fasterxml.jackson.core.io.NumberOutput;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TimeZone;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.connector.ConnectRecord;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.storage.StringConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Prints a file in the format of tests/unit/data/cases.txt, with Kafka's own results filled in. */
@SuppressWarnings({"rawtypes", "unchecked"})
public class ConnectCases {
    static final List<String> PACKAGES =
            List.of("json", "storage", "converters", "transforms", "transforms.predicates");

    record Field(String name, byte[] value) {
        String text() {
            return new String(value, StandardCharsets.UTF_8);
        }
    }

    final Map<String, String> settings = new HashMap<>();
    final List<Object> steps = new ArrayList<>();
    Converter in, out;
    HeaderConverter headerIn, headerOut;
    boolean isRefused;

    ConnectCases(List<Field> fields) {
        fields.forEach(field -> settings.put(field.name, field.text()));
        try {
            in = (Converter) open("in", "JsonConverter");
            out = (Converter) open("out", "JsonConverter");
            headerIn = (HeaderConverter) open("hin", "SimpleHeaderConverter");
            headerOut = (HeaderConverter) open("hout", "SimpleHeaderConverter");
            for (int i = 1; settings.containsKey("" + i); i++) steps.add(open("" + i, null));
        } catch (RuntimeException e) {
            isRefused = true;
        }
    }

    Object open(String role, String fallback) {
        Map<String, String> own = new HashMap<>(Map.of("converter.type", "value"));
        settings.forEach((key, value) -> {
            if (key.startsWith(role + ".")) own.put(key.substring(role.length() + 1), value);
        });
        String name = settings.getOrDefault(role, fallback);
        for (String place : PACKAGES) {
            try {
                Class<?> found = Class.forName("org.apache.kafka.connect." + place + "." + name);
                Configurable instance = (Configurable) found.getConstructor().newInstance();
                instance.configure(own);
                return instance;
            } catch (ReflectiveOperationException e) {
                continue;
            }
        }
        throw new AssertionError("there is no class " + name);
    }

    ConnectRecord read(List<Field> fields) {
        String topic = "t";
        Integer partition = null;
        Long offset = null, timestamp = null;
        SchemaAndValue key = SchemaAndValue.NULL, value = SchemaAndValue.NULL;
        ConnectHeaders headers = new ConnectHeaders();
        for (Field field : fields) {
            switch (field.name) {
                case "topic" -> topic = field.text();
                case "partition" -> partition = Integer.valueOf(field.text());
                case "offset" -> offset = Long.valueOf(field.text());
                case "timestamp" -> timestamp = Long.valueOf(field.text());
                case "key" -> key = in.toConnectData("t", field.value);
                case "value" -> value = in.toConnectData("t", field.value);
                default -> headers.add(
                        field.name.substring(1), headerIn.toConnectHeader("t", "h", field.value));
            }
        }
        if (offset == null)
            return new SourceRecord(null, null, topic, partition, key.schema(), key.value(),
                    value.schema(), value.value(), timestamp, headers);
        return new SinkRecord(topic, partition, key.schema(), key.value(), value.schema(),
                value.value(), offset, timestamp, TimestampType.CREATE_TIME, headers);
    }

    byte[] encode(Schema schema, Object value) {
        // Jackson has the printer of Java 19 and later, whichever Java this is.
        if (out instanceof StringConverter && value instanceof Double real)
            value = NumberOutput.toString(real.doubleValue(), true);
        if (out instanceof StringConverter && value instanceof Float real)
            value = NumberOutput.toString(real.floatValue(), true);
        return out.fromConnectData("t", schema, value);
    }

    String write(ConnectRecord<?> record) {
        List<String> parts = new ArrayList<>();
        if (!record.topic().equals("t"))
            parts.add(show("topic", record.topic().getBytes(StandardCharsets.UTF_8)));
        if (record.keySchema() != null || record.key() != null)
            parts.add(show("key", encode(record.keySchema(), record.key())));
        if (record.valueSchema() != null || record.value() != null)
            parts.add(show("value", encode(record.valueSchema(), record.value())));
        for (Header header : record.headers())
            parts.add(show("@" + header.key(),
                    headerOut.fromConnectHeader("t", "h", header.schema(), header.value())));
        return parts.isEmpty() ? "nothing" : String.join("\t", parts);
    }

    String run(List<Field> fields) {
        if (isRefused) return "refused";
        try {
            ConnectRecord record = read(fields);
            for (Object step : steps) {
                if (step instanceof Predicate predicate) return "" + predicate.test(record);
                record = ((Transformation) step).apply(record);
                if (record == null) return "dropped";
            }
            return write(record);
        } catch (RuntimeException e) {
            return "error";
        }
    }

    static String show(String name, byte[] value) {
        if (value == null) return name;
        StringBuilder text = new StringBuilder(name).append('=');
        for (byte b : value) {
            if (b < ' ' || b > '~' || b == '%') text.append(String.format("%%%02X", b));
            else text.append((char) b);
        }
        return text.toString();
    }

    static List<Field> parse(String line) {
        List<Field> fields = new ArrayList<>();
        for (String part : line.substring(2).split("\t")) {
            String[] halves = part.split("=", 2);
            fields.add(new Field(halves[0], halves.length == 2 ? unescape(halves[1]) : null));
        }
        return fields;
    }

    static byte[] unescape(String text) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (int i = 0; i < text.length(); i += text.charAt(i) == '%' ? 3 : 1)
            bytes.write(text.charAt(i) == '%' ? Integer.parseInt(text, i + 1, i + 3, 16) : text.charAt(i));
        return bytes.toByteArray();
    }

    public static void main(String[] arguments) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        Locale.setDefault(Locale.US);
        StringBuilder text = new StringBuilder();
        ConnectCases pipeline = null;
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            if (!line.startsWith("<")) text.append(line).append('\n');
            if (line.startsWith("=")) pipeline = new ConnectCases(parse(line));
            if (line.startsWith(">")) text.append("< " + pipeline.run(parse(line)) + "\n");
        }
        System.out.print(text);
    }
}
