import java.nio.file.Files;
import java.util.*;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.*;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Nexmark queries in Flink SQL. An order is a query's name, the folder of events and a folder for the results. The
 * answer is the seconds from its first task running to the job's end, which leaves out planning and deploying it.
 */
public class FlinkNexmark {
  /** `events` declares only the fields that the query reads, so that the parser can pass over the rest. */
  record Query(String events, String results, String sql) {}

  static final String TIMED = """
      , ts AS TO_TIMESTAMP_LTZ(COALESCE(Bid.date_time, Auction.date_time, Person.date_time), 3),
      WATERMARK FOR ts AS ts - INTERVAL '4' SECOND""";

  static final Map<String, Query> QUERIES = Map.of(
      "q2", new Query(
          "Bid ROW<auction BIGINT, price BIGINT>",
          "auction BIGINT, price BIGINT",
          "SELECT Bid.auction, Bid.price FROM events WHERE MOD(Bid.auction, 123) = 0"),
      "q5", new Query(
          "Person ROW<date_time BIGINT>, Auction ROW<date_time BIGINT>, Bid ROW<auction BIGINT, date_time BIGINT>"
              + TIMED,
          "auction BIGINT, bids BIGINT", """
          WITH offers AS (SELECT Bid.auction AS auction, ts FROM events WHERE Bid.auction IS NOT NULL),
          tallies AS (
            SELECT auction, COUNT(*) AS bids, window_start, window_end
            FROM HOP(TABLE offers, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
            GROUP BY auction, window_start, window_end),
          peaks AS (SELECT MAX(bids) AS most, window_start, window_end FROM tallies GROUP BY window_start, window_end)
          SELECT auction, bids FROM tallies t JOIN peaks p
          ON t.window_start = p.window_start AND t.window_end = p.window_end AND bids >= most"""),
      "q8", new Query(
          "Person ROW<id BIGINT, name STRING, date_time BIGINT>, Auction ROW<seller BIGINT, date_time BIGINT>, "
              + "Bid ROW<date_time BIGINT>" + TIMED,
          "person BIGINT, name STRING, window_start TIMESTAMP(3)", """
          WITH people AS (SELECT Person.id AS id, Person.name AS name, ts FROM events WHERE Person.id IS NOT NULL),
          listings AS (SELECT Auction.seller AS seller, ts FROM events WHERE Auction.seller IS NOT NULL),
          joined AS (
            SELECT id, name, window_start, window_end FROM TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND)
            GROUP BY id, name, window_start, window_end),
          sold AS (
            SELECT seller, window_start, window_end FROM TUMBLE(TABLE listings, DESCRIPTOR(ts), INTERVAL '10' SECOND)
            GROUP BY seller, window_start, window_end)
          SELECT id, name, j.window_start FROM joined j JOIN sold s
          ON id = seller AND j.window_start = s.window_start AND j.window_end = s.window_end"""),
      "q11", new Query(
          "Person ROW<date_time BIGINT>, Auction ROW<date_time BIGINT>, Bid ROW<bidder BIGINT, date_time BIGINT>"
              + TIMED,
          "bidder BIGINT, bids BIGINT, window_start TIMESTAMP(3), window_end TIMESTAMP(3)", """
          SELECT bidder, COUNT(*), SESSION_START(ts, INTERVAL '10' SECOND), SESSION_END(ts, INTERVAL '10' SECOND)
          FROM (SELECT Bid.bidder AS bidder, ts FROM events WHERE Bid.bidder IS NOT NULL)
          GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND)"""));

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    for (String key : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host")) {
      conf.setString(key, "127.0.0.1");
    }
    conf.setString("rest.bind-port", "0");
    // The JVM is stopped between its turns.
    conf.setString("heartbeat.timeout", "1h");
    conf.setString("taskmanager.memory.managed.size", "512m");
    conf.setString("parallelism.default", "2");
    conf.setString("restart-strategy.type", "none");
    conf.setString("pipeline.object-reuse", "true");
    conf.setString("execution.checkpointing.interval", "1s");
    conf.setString("execution.checkpointing.dir", Files.createTempDirectory("checkpoints").toUri().toString());
    conf.setString("table.local-time-zone", "UTC");
    conf.setString("table.exec.mini-batch.enabled", "true");
    conf.setString("table.exec.mini-batch.allow-latency", "2s");
    conf.setString("table.exec.mini-batch.size", "50000");
    conf.setString("table.optimizer.agg-phase-strategy", "TWO_PHASE");
    MiniCluster cluster =
        new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(conf).setNumSlotsPerTaskManager(2).build());
    cluster.start();
    Turns.serve(order -> List.of(String.valueOf(run(cluster, plan(conf, QUERIES.get(order[0]), order[1], order[2])))));
  }

  static JobGraph plan(Configuration conf, Query query, String events, String results) {
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(conf);
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    String table = """
        CREATE TABLE %s (%s) WITH (
          'connector' = 'filesystem', 'path' = '%s', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601')""";
    tables.executeSql(table.formatted("events", query.events, events.replace("'", "''")));
    tables.executeSql(table.formatted("results", query.results, results.replace("'", "''")));
    tables.createStatementSet().addInsertSql("INSERT INTO results " + query.sql).attachAsDataStream();
    return env.getStreamGraph().getJobGraph();
  }

  static double run(MiniCluster cluster, JobGraph job) throws Exception {
    cluster.executeJobBlocking(job);
    ArchivedExecutionGraph ended = cluster.getArchivedExecutionGraph(job.getJobID()).get();
    long began = Long.MAX_VALUE;
    for (AccessExecutionVertex task : ended.getAllExecutionVertices()) {
      began = Math.min(began, task.getStateTimestamp(ExecutionState.RUNNING));
    }
    return (ended.getStatusTimestamp(JobStatus.FINISHED) - began) / 1e3;
  }
}
