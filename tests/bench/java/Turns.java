import java.io.*;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;

/**
 * How the benchmarks drive a peer, so that one JVM serves the warm-up and every round. An order is a line of
 * standard input, with tabs between its words. Its answer is some lines of standard output, and then an empty one.
 */
public class Turns {
  /** A turn that lasts this long has hung. */
  private static final int DEADLINE_MINUTES = 5;

  public interface Peer {
    List<String> answer(String[] order) throws Exception;
  }

  /** Never returns. Whatever else the peer prints goes to standard error. */
  public static void serve(Peer peer) {
    PrintWriter answers = new PrintWriter(System.out, false, StandardCharsets.UTF_8);
    System.setOut(System.err);
    ExecutorService thread = Executors.newSingleThreadExecutor();
    try (BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      for (String line; (line = orders.readLine()) != null; ) {
        String[] order = line.split("\t");
        thread.submit(() -> peer.answer(order)).get(DEADLINE_MINUTES, TimeUnit.MINUTES).forEach(answers::println);
        answers.println();
        answers.flush();
      }
    } catch (Exception error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  /**
   * The answer of a word count: how long it took, how old the JVM was when it ended, both in seconds, and then
   * each word with its total. The times are by {@link System#nanoTime}.
   */
  public static List<String> counted(long began, long ended, Collection<String> totals) {
    double age = ManagementFactory.getRuntimeMXBean().getUptime() / 1e3 - (System.nanoTime() - ended) / 1e9;
    List<String> answer = new ArrayList<>(List.of(String.valueOf((ended - began) / 1e9), String.valueOf(age)));
    answer.addAll(totals);
    return answer;
  }
}
