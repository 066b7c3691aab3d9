import java.io.*;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.*;

/** A reliable spout of one task, which emits whatever each turn gives it. */
class Feed extends BaseRichSpout {
  static final Values NOT_YET = new Values();

  interface Source {
    /** The tuple with this number, `NOT_YET`, or null after the last. `began` is when the first was asked for. */
    Values next(long number, long began) throws IOException;
  }

  /** From the first tuple to the last ack, by {@link System#nanoTime}. */
  record Span(long began, long ended) {}

  private record Turn(Source source, CompletableFuture<Span> span) {}

  private static volatile Turn offered;

  private final Fields fields;
  private transient SpoutOutputCollector collector;
  private transient Turn turn;
  private long began, emitted, acked;
  private boolean isOver;

  Feed(String... fields) {
    this.fields = new Fields(fields);
  }

  /** Returns once every tuple has been acked. */
  static Span emit(Source source) throws Exception {
    offered = new Turn(source, new CompletableFuture<>());
    return offered.span.get();
  }

  @Override
  public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector collector) {
    this.collector = collector;
  }

  @Override
  public void nextTuple() {
    if (turn != offered) {
      turn = offered;
      began = System.nanoTime();
      emitted = acked = 0;
      isOver = false;
    }
    if (turn == null || isOver) return;
    try {
      Values tuple = turn.source.next(emitted, began);
      isOver = tuple == null;
      if (isOver) endIfAcked();
      else if (tuple != NOT_YET) collector.emit(tuple, emitted++);
    } catch (IOException error) {
      turn.span.completeExceptionally(error);
    }
  }

  @Override
  public void ack(Object id) {
    acked++;
    endIfAcked();
  }

  @Override
  public void fail(Object id) {
    turn.span.completeExceptionally(new IllegalStateException("tuple " + id + " failed"));
  }

  private void endIfAcked() {
    if (isOver && acked == emitted) turn.span.complete(new Span(began, System.nanoTime()));
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(fields);
  }
}
