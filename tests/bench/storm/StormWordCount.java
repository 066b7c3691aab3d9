import java.io.BufferedReader;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.storm.task.*;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.*;

/** Word count with every word anchored and acked, and the counts in memory. An order is a file. */
public class StormWordCount {
  static final List<Map<String, long[]>> COUNTS_BY_TASK = new CopyOnWriteArrayList<>();

  public static void main(String[] args) throws Exception {
    TopologyBuilder builder = new TopologyBuilder();
    builder.setSpout("lines", new Feed("line"));
    builder.setBolt("split", new Split(), 2).localOrShuffleGrouping("lines");
    builder.setBolt("count", new Count(), 2).fieldsGrouping("split", new Fields("word"));
    Cluster.run(builder.createTopology(), Cluster.batching(100, 500));
    Turns.serve(order -> count(Path.of(order[0])));
  }

  static List<String> count(Path file) throws Exception {
    try (BufferedReader lines = Files.newBufferedReader(file)) {
      Feed.Span span =
          Feed.emit(
              (number, began) -> {
                String line = lines.readLine();
                return line == null ? null : new Values(line);
              });
      List<String> totals = new ArrayList<>();
      for (Map<String, long[]> counts : COUNTS_BY_TASK) {
        counts.forEach((word, count) -> totals.add(word + " " + count[0]));
        counts.clear();
      }
      return Turns.counted(span.began(), span.ended(), totals);
    }
  }

  static class Split extends AckingBolt {
    Split() {
      super("word");
    }

    @Override
    void handle(Tuple line) {
      for (StringTokenizer words = new StringTokenizer(line.getString(0)); words.hasMoreTokens(); ) {
        collector.emit(line, new Values(words.nextToken()));
      }
    }
  }

  static class Count extends AckingBolt {
    private final HashMap<String, long[]> counts = new HashMap<>();

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
      super.prepare(conf, context, collector);
      COUNTS_BY_TASK.add(counts);
    }

    @Override
    void handle(Tuple word) {
      counts.computeIfAbsent(word.getString(0), unseen -> new long[1])[0]++;
    }
  }
}
