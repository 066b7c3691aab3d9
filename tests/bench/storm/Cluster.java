import java.io.File;
import java.net.*;
import java.nio.file.Files;
import java.util.*;
import org.apache.storm.*;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.shade.org.apache.zookeeper.server.*;
import org.apache.storm.utils.Utils;

/** A Storm cluster of one worker, inside this JVM. Its only listener is ZooKeeper's, on loopback. */
class Cluster {
  /** The JVM is stopped between its turns, which must not look like a failure. */
  private static final int PATIENCE_SECONDS = 3600;

  /** For throughput. Executors that are idle sleep, since on two cores spinning takes time from the busy ones. */
  static Config batching(int batchSize, int maxPending) {
    Config conf = parking(500);
    conf.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, batchSize);
    conf.setMaxSpoutPending(maxPending);
    // Room for all that can be pending. With batches, a topology whose queues could fill was seen to hang.
    conf.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, 1 << 16);
    return conf;
  }

  /** There are no batches by default, which is best for latency. Idle executors look for work this often. */
  static Config parking(int micros) {
    Config conf = new Config();
    for (String kind : List.of("spout", "bolt")) {
      conf.put("topology." + kind + ".wait.strategy", "org.apache.storm.policy.WaitStrategyPark");
      conf.put("topology." + kind + ".wait.park.microsec", micros);
    }
    return conf;
  }

  /** `-Dstorm.options=NAME=VALUE,...` overrides the topology's settings. */
  static void run(StormTopology topology, Config conf) throws Exception {
    conf.setNumWorkers(1);
    conf.setNumAckers(1);
    conf.setNumEventLoggers(0);
    conf.setDebug(false);
    conf.setStatsSampleRate(1e-6);
    conf.setMessageTimeoutSecs(PATIENCE_SECONDS);
    conf.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
    conf.putAll(Utils.readCommandLineOpts());
    new LocalCluster.Builder().withDaemonConf(daemons()).build().submitTopology("bench", conf, topology);
  }

  private static Map<String, Object> daemons() throws Exception {
    Map<String, Object> conf = new HashMap<>();
    conf.put(Config.STORM_ZOOKEEPER_SERVERS, List.of("127.0.0.1"));
    conf.put(Config.STORM_ZOOKEEPER_PORT, startZooKeeper());
    conf.put(Config.STORM_ZOOKEEPER_SESSION_TIMEOUT, PATIENCE_SECONDS * 1000);
    conf.put(Config.STORM_LOCAL_HOSTNAME, "localhost");
    conf.put(Config.SUPERVISOR_WORKER_TIMEOUT_SECS, PATIENCE_SECONDS);
    conf.put(DaemonConfig.NIMBUS_TASK_TIMEOUT_SECS, PATIENCE_SECONDS);
    conf.put(DaemonConfig.NIMBUS_SUPERVISOR_TIMEOUT_SECS, PATIENCE_SECONDS);
    conf.put(DaemonConfig.SUPERVISOR_LOCALIZER_UPDATE_BLOB_INTERVAL_SECS, PATIENCE_SECONDS);
    conf.put(DaemonConfig.SUPERVISOR_MONITOR_FREQUENCY_SECS, 1);
    return conf;
  }

  /** The one that `LocalCluster` would start listens on every address. */
  private static int startZooKeeper() throws Exception {
    System.setProperty("zookeeper.forceSync", "no");
    File folder = Files.createTempDirectory("zookeeper").toFile();
    ZooKeeperServer server = new ZooKeeperServer(folder, folder, 2000);
    server.setMaxSessionTimeout(PATIENCE_SECONDS * 1000);
    ServerCnxnFactory listener = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 0);
    listener.startup(server);
    return listener.getLocalPort();
  }
}
