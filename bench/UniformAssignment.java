import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;
import org.apache.kafka.coordinator.group.assignor.UniformAssignor;
import org.apache.kafka.coordinator.group.modern.Assignment;
import org.apache.kafka.coordinator.group.modern.GroupSpecImpl;
import org.apache.kafka.coordinator.group.modern.MemberSubscriptionAndAssignmentImpl;

/** Given MEMBERS TOPICS PARTITIONS_A_TOPIC ROUNDS, prints the milliseconds of each first assignment. */
class UniformAssignment {
    public static void main(String[] arguments) {
        int partitions = Integer.parseInt(arguments[2]);
        Set<Uuid> topics = new HashSet<>();
        while (topics.size() < Integer.parseInt(arguments[1]))
            topics.add(Uuid.randomUuid());
        Map<String, MemberSubscriptionAndAssignmentImpl> members = new HashMap<>();
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++)
            members.put("member-" + i, new MemberSubscriptionAndAssignmentImpl(
                Optional.of("rack-" + i % 10), Optional.empty(), topics, Assignment.EMPTY));
        SubscribedTopicDescriber describer = new SubscribedTopicDescriber() {
            public int numPartitions(Uuid topic) { return partitions; }
            public Set<String> racksForPartition(Uuid topic, int partition) {
                throw new AssertionError("it now looks at racks, so give it some");
            }
        };
        GroupSpecImpl group = new GroupSpecImpl(members, SubscriptionType.HOMOGENEOUS, Map.of());
        for (int round = 0; round < Integer.parseInt(arguments[3]); round++) {
            long start = System.nanoTime();
            var assignments = new UniformAssignor().assign(group, describer).members().values();
            double elapsed = (System.nanoTime() - start) / 1e6;
            int assigned = assignments.stream()
                .flatMap(member -> member.partitions().values().stream()).mapToInt(Set::size).sum();
            if (assigned != topics.size() * partitions)
                throw new AssertionError("it assigned " + assigned + " partitions");
            System.out.println(elapsed);
        }
    }
}
