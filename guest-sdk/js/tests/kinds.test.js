import assert from "node:assert/strict";
import test from "node:test";

import { aggregator, combiner, counter, histogram, Invalid, Next, sink, spout, windowBolt } from "../src/index.js";
import { batch, column, open, rowsOf, valuesOf } from "./fake.js";

test("a spout reads its share of the partitions, from their positions, when each is due", async () => {
  const heard = [];
  const exported = spout({
    start: 0n,
    create(setup) {
      const out = setup.stream("default", { n: "int" });
      return {
        partitions: () => ["a", "b", "c", "d"],
        next(poll) {
          out.emit({ n: poll.maxRows });
          out.emitWithId(`id ${poll.position}`, { n: poll.position });
          poll.position += 1n;
          return poll.partition === "b" ? Next.never : Next.after(30);
        },
        fail: (...verdict) => heard.push(verdict),
      };
    },
  });
  let nanoseconds = 0n;
  const positions = [{ partition: "d", at: Buffer.from("41") }];
  const plugin = await open(exported, { index: 1, count: 2, positions, imports: { monotonicNs: () => nanoseconds } });
  assert.deepEqual(plugin.partitions, ["b", "d"]);
  assert.deepEqual(plugin.description.features, ["hears-acks"]);

  const { chunks, resume } = await plugin.next(10);
  assert.deepEqual(resume, { tag: "after-us", val: 30_000n });
  assert.equal(chunks.map(({ position }) => Buffer.from(position)).join(), "1,42");
  assert.deepEqual(rowsOf([{ type: "int" }], chunks[1].outputs[0].tuples), [[5n], [41n]]);
  assert.deepEqual(valuesOf("text", chunks[1].outputs[0].ids, 2), ["", "id 41"]);
  nanoseconds = 20_000_000n;
  assert.deepEqual(await plugin.next(10), { chunks: [], resume: { tag: "after-us", val: 10_000n } });

  await plugin.settle([{ partition: "d", ids: column("text", ["", "id 41"]), failure: "why" }]);
  assert.deepEqual(heard, [["d", "id 41", "why"]]);
});

test("a combiner never combines its zero, and leaves other groups alone", async () => {
  const create = () => ({ init: ({ n }) => n, combine: (left, right) => left + right, zero: () => -1n });
  const plugin = await open(combiner({ reads: { n: "int" }, gives: "int", create }));
  const tuples = batch(plugin.description.reads, [[2n], [3n], [2n ** 62n]]);
  const added = await plugin.add(column("bytes", [null, null, null]), Uint32Array.of(0, 0, 2), tuples);
  const merged = await plugin.merge(added, Uint32Array.of(2, 1, 0), added);
  assert.deepEqual(valuesOf("int", (await plugin.result(merged)).rows.columns[0], 3), [
    2n ** 62n + 5n,
    -1n,
    2n ** 62n + 5n,
  ]);
});

test("each group of an aggregator starts from a copy", async () => {
  const exported = aggregator({
    reads: { word: "text" },
    start: new Set(),
    manyRows: true,
    create(setup) {
      const out = setup.stream("default", { word: "text" });
      return {
        add: (seen, { word }) => seen.add(word),
        complete: (seen) => seen.forEach((word) => out.emit({ word })),
      };
    },
  });
  const plugin = await open(exported);
  const tuples = batch(plugin.description.reads, [["a"], ["b"], ["a"], ["c"]]);
  const { rows, groups } = await plugin.result(
    await plugin.add(column("bytes", [null, null]), Uint32Array.of(0, 1, 0, 0), tuples),
  );
  assert.deepEqual(valuesOf("text", rows.columns[0], 3), ["a", "c", "b"]);
  assert.deepEqual([...groups], [0, 0, 1]);
});

test("a window has its own tuples, times and inputs", async () => {
  const seen = [];
  const execute = (window) => seen.push([window.tuples, window.bounds, window.time(0).micros, window.input(0).stream]);
  const inputs = [{ stream: "left" }, { stream: "right" }];
  const plugin = await open(windowBolt({ reads: { n: "float" }, create: () => ({ execute }) }), { inputs });
  const val = {
    windows: [2, 1].map((rows) => ({ start: 0n, end: 9n, rows })),
    batch: batch(plugin.description.reads, [[1], [2], [3]]),
    inputs: Uint32Array.of(0, 0, 1),
    times: BigInt64Array.of(4n, 5n, 6n),
  };
  await plugin.call({ tag: "windows", val });
  assert.deepEqual(seen, [
    [[{ n: 1 }, { n: 2 }], [0n, 9n], 4n, "left"],
    [[{ n: 3 }], [0n, 9n], 6n, "right"],
  ]);
});

test("a sink numbers its tuples and flushes, and metrics are reported once a call", async () => {
  const events = [];
  const imports = { add: (...metric) => events.push(metric), observe: (name, all) => events.push([name, ...all]) };
  const create = () => ({
    write({ line }, { series, number }) {
      counter("lines").add();
      histogram("lengths").observe(line.length);
      if (line === "") throw new Invalid("empty");
      events.push(`${series}/${number} ${line}`);
    },
    flush: async () => events.push("flushed"),
  });
  const plugin = await open(sink({ reads: { line: "text" }, create }), { imports });
  const tuples = batch(plugin.description.reads, [["a"], [""], ["cc"]]);
  const delivered = await plugin.deliver(0, tuples, { series: "s", first: 7n });
  assert.deepEqual(delivered, { consumed: 3, failures: [{ row: 1, error: { kind: "invalid", message: "empty" } }] });
  assert.deepEqual(events, ["s/7 a", "s/9 cc", "flushed", ["lines", 3], ["lengths", 1, 0, 2]]);
});
