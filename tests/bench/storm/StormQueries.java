import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.*;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.*;
import org.apache.storm.trident.operation.*;
import org.apache.storm.trident.operation.builtin.*;
import org.apache.storm.trident.spout.IBatchSpout;
import org.apache.storm.trident.testing.MemoryMapState;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.*;

/**
 * Trident's word count, asked by DRPC while it reads a text over and over at a steady rate. Requests are calls within
 * the JVM, so they pay for no network.
 *
 * <p>The arguments are the text's file, its lines a second, the words to ask for, the requests a second and the
 * threads that make them. An order is the lines to read and the requests to make. The answer is how much the lines
 * added to the words' sum, and then each request's latency in milliseconds, from the moment that it was due.
 */
public class StormQueries {
  record Reading(List<String> text, int lines, long began, long gapNanos, AtomicInteger sent, CountDownLatch unacked) {
    Reading(List<String> text, int lines, long gapNanos) {
      this(text, lines, System.nanoTime(), gapNanos, new AtomicInteger(), new CountDownLatch(lines));
    }
  }

  static volatile Reading reading;
  static LocalDRPC drpc;
  static String words;

  public static void main(String[] args) throws Exception {
    List<String> text = Files.readAllLines(Path.of(args[0]));
    long lineGap = 1_000_000_000 / Long.parseLong(args[1]), requestGap = 1_000_000_000 / Long.parseLong(args[3]);
    words = args[2];
    drpc = new LocalDRPC();
    Config conf = Cluster.parking(100);
    conf.setMaxSpoutPending(100);
    conf.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 50);
    Cluster.run(topology().build(), conf);
    Turns.serve(
        order -> {
          int lines = Integer.parseInt(order[0]), requests = Integer.parseInt(order[1]);
          long before = ask();
          reading = new Reading(text, lines, lineGap);
          double[] latencies = load(requests, requestGap, Integer.parseInt(args[4]));
          reading.unacked.await();
          List<String> answer = new ArrayList<>(List.of(String.valueOf(ask() - before)));
          for (double latency : latencies) answer.add(String.valueOf(latency));
          return answer;
        });
  }

  static TridentTopology topology() {
    TridentTopology topology = new TridentTopology();
    Fields word = new Fields("word"), count = new Fields("count");
    TridentState counts =
        topology
            .newStream("lines", new Lines())
            .each(new Fields("line"), new Split(), word)
            .groupBy(word)
            .persistentAggregate(new MemoryMapState.Factory(), new Count(), count);
    topology
        .newDRPCStream("words", drpc)
        .each(new Fields("args"), new Split(), word)
        .groupBy(word)
        .stateQuery(counts, word, new MapGet(), count)
        .each(count, new FilterNull())
        .aggregate(count, new Sum(), new Fields("sum"));
    return topology;
  }

  static long ask() throws Exception {
    String sum = drpc.execute("words", words).replaceAll("[\\[\\]]", "");
    return sum.isEmpty() ? 0 : Long.parseLong(sum);
  }

  static double[] load(int requests, long gapNanos, int threads) throws Exception {
    double[] latencies = new double[requests];
    AtomicInteger next = new AtomicInteger();
    long start = System.nanoTime() + 20_000_000;
    Callable<Void> sender =
        () -> {
          long highest = 0;
          for (int request; (request = next.getAndIncrement()) < requests; ) {
            long due = start + request * gapNanos;
            while (due > System.nanoTime()) LockSupport.parkNanos(due - System.nanoTime());
            long sum = ask();
            latencies[request] = (System.nanoTime() - due) / 1e6;
            if (sum < highest) throw new IllegalStateException("an answer went down");
            highest = sum;
          }
          return null;
        };
    ExecutorService senders = Executors.newFixedThreadPool(threads);
    for (Future<Void> sent : senders.invokeAll(Collections.nCopies(threads, sender))) sent.get();
    senders.shutdown();
    return latencies;
  }

  /** Each batch has the lines that have become due. */
  static class Lines implements IBatchSpout {
    private final HashMap<Long, Integer> sizes = new HashMap<>();

    @Override
    public void emitBatch(long batch, TridentCollector collector) {
      Reading now = reading;
      if (now == null) return;
      int due = (int) Math.min(now.lines, (System.nanoTime() - now.began) / now.gapNanos);
      int first = now.sent.getAndSet(due);
      for (int line = first; line < due; line++) collector.emit(new Values(now.text.get(line % now.text.size())));
      sizes.put(batch, due - first);
    }

    @Override
    public void ack(long batch) {
      Integer size = sizes.remove(batch);
      for (int line = 0; size != null && line < size; line++) reading.unacked.countDown();
    }

    @Override
    public Fields getOutputFields() {
      return new Fields("line");
    }

    @Override
    public Map<String, Object> getComponentConfiguration() {
      return null;
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context) {}

    @Override
    public void close() {}
  }

  static class Split extends BaseFunction {
    @Override
    public void execute(TridentTuple text, TridentCollector collector) {
      for (StringTokenizer words = new StringTokenizer(text.getString(0)); words.hasMoreTokens(); ) {
        collector.emit(new Values(words.nextToken()));
      }
    }
  }
}
