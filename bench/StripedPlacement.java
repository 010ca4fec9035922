import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.apache.kafka.common.DirectoryId;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.metadata.placement.ClusterDescriber;
import org.apache.kafka.metadata.placement.PlacementSpec;
import org.apache.kafka.metadata.placement.StripedReplicaPlacer;
import org.apache.kafka.metadata.placement.UsableBroker;

/** Given BROKERS RACKS PARTITIONS ROUNDS, prints the milliseconds of each round of Kafka's placer. */
class StripedPlacement {
    public static void main(String[] arguments) {
        int racks = Integer.parseInt(arguments[1]), partitions = Integer.parseInt(arguments[2]);
        List<UsableBroker> brokers = new ArrayList<>();
        for (int id = 0; id < Integer.parseInt(arguments[0]); id++)
            brokers.add(new UsableBroker(id, Optional.of("rack-" + id % racks), false));
        ClusterDescriber cluster = new ClusterDescriber() {
            public Iterator<UsableBroker> usableBrokers() { return brokers.iterator(); }
            public Uuid defaultDir(int brokerId) { return DirectoryId.UNASSIGNED; }
        };
        StripedReplicaPlacer placer = new StripedReplicaPlacer(new Random());
        for (int round = 0; round < Integer.parseInt(arguments[3]); round++) {
            long start = System.nanoTime();
            int placed = placer.place(new PlacementSpec(0, partitions, (short) 3), cluster).assignments().size();
            double elapsed = (System.nanoTime() - start) / 1e6;
            if (placed != partitions)
                throw new AssertionError("it placed " + placed + " partitions");
            System.out.println(elapsed);
        }
    }
}
