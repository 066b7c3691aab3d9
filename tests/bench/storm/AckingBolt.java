import java.util.Map;
import org.apache.storm.task.*;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.*;

/** A bolt that acks each tuple once it has handled it. */
abstract class AckingBolt extends BaseRichBolt {
  private final Fields fields;
  protected transient OutputCollector collector;

  AckingBolt(String... fields) {
    this.fields = new Fields(fields);
  }

  abstract void handle(Tuple input);

  @Override
  public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector collector) {
    this.collector = collector;
  }

  @Override
  public void execute(Tuple input) {
    handle(input);
    collector.ack(input);
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(fields);
  }
}
