import java.util.*;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.*;

/**
 * Numbers pass through identity bolts to a sink, with acking, as in `tests/plugins/relay`. With no argument there is
 * one bolt and the spout runs freely. With the tuples a second there are two, and the sink times every tuple.
 *
 * <p>An order is a count. The answer is the seconds that it took, and if the tuples are timed, their median and
 * 99th percentile in microseconds.
 */
public class StormRelay {
  /** The sink's, during a turn. */
  static long received;
  static int[] latencies;

  public static void main(String[] args) throws Exception {
    long gapNanos = args.length == 0 ? 0 : 1_000_000_000 / Long.parseLong(args[0]);
    TopologyBuilder builder = new TopologyBuilder();
    builder.setSpout("0", new Feed("number", "due"));
    int bolts = gapNanos == 0 ? 1 : 2;
    for (int bolt = 1; bolt <= bolts; bolt++) {
      builder.setBolt("" + bolt, new Identity()).localOrShuffleGrouping("" + (bolt - 1));
    }
    builder.setBolt("sink", new Sink()).localOrShuffleGrouping("" + bolts);
    Cluster.run(builder.createTopology(), gapNanos == 0 ? Cluster.batching(100, 5000) : Cluster.parking(10));
    Turns.serve(order -> relay(Integer.parseInt(order[0]), gapNanos));
  }

  static List<String> relay(int count, long gapNanos) throws Exception {
    received = 0;
    latencies = new int[gapNanos == 0 ? 0 : count];
    Feed.Span span =
        Feed.emit(
            (number, began) -> {
              long due = began + number * gapNanos;
              if (number == count) return null;
              return gapNanos > 0 && due > System.nanoTime() ? Feed.NOT_YET : new Values(number, due);
            });
    if (received != count) throw new IllegalStateException("the sink got " + received + " of " + count + " tuples");
    List<String> answer = new ArrayList<>(List.of(String.valueOf((span.ended() - span.began()) / 1e9)));
    Arrays.sort(latencies);
    if (gapNanos > 0) {
      for (int percent : new int[] {50, 99}) answer.add("" + latencies[(int) (((long) count * percent - 1) / 100)]);
    }
    return answer;
  }

  static class Identity extends AckingBolt {
    Identity() {
      super("number", "due");
    }

    @Override
    void handle(Tuple input) {
      collector.emit(input, input.getValues());
    }
  }

  static class Sink extends AckingBolt {
    @Override
    void handle(Tuple input) {
      long number = input.getLong(0);
      if (number != received) throw new IllegalStateException("got " + number + " in place of " + received);
      if (latencies.length > 0) latencies[(int) number] = (int) ((System.nanoTime() - input.getLong(1)) / 1000);
      received++;
    }
  }
}
