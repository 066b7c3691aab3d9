import assert from "node:assert/strict";
import test from "node:test";

import { bolt, Invalid, Retry, Timestamp } from "../src/index.js";
import { implement } from "../src/plugin.js";
import { explain, setOrigins } from "../src/stack.js";
import { format } from "../src/web/console.js";
import { fetch, timeoutSignal } from "../src/web/fetch.js";
import { column, describe, dice, keys, open, valuesOf } from "./fake.js";

/** A bolt that reads and emits one text. */
function textBolt(create) {
  return bolt({
    reads: { text: "text" },
    create(setup) {
      const out = setup.stream("default", { text: "text" });
      return create((text) => out.emit({ text }), setup, out);
    },
  });
}

const rejectsAs = (promise, kind, reason) =>
  assert.rejects(promise, (error) => error.kind === kind && reason.test(error.message));

test("an item that fails has no other effect, and only `invalid` lets the call go on", async () => {
  const held = [];
  const plugin = await open(
    textBolt((emit, setup, out) => {
      const [value, map] = [setup.value("value", "text"), setup.map("map", "text", "int")];
      const [timers, holder] = [setup.timers(), setup.holder()];
      return {
        execute({ text }) {
          value.set((value.get() ?? "") + text);
          if (text === "bad") map.clear();
          map.set(text, 1);
          timers.set({ clock: "event", at: new Timestamp(1n), tag: text.length });
          held.push(holder.hold());
          out.emitAnchored(held, { text });
          if (text === "bad") throw new Invalid("no");
          if (text === "later") throw new Retry("not yet");
        },
        timer() {},
      };
    }),
  );
  const effects = await plugin.execute([["a"], ["bad"], ["bad"], ["cc"], ["later"], ["d"]], {
    keys: keys([0, 0, 1, 0, 0, 0], [column("text", ["old ", null])]),
  });
  assert.equal(effects.consumed, 5);
  assert.deepEqual(effects.failures.at(-1), { row: 4, error: { kind: "retry", message: "not yet" } });
  assert.deepEqual(effects.rows, [["a"], ["cc"]]);
  assert.deepEqual([...effects.outputs[0].parents], [0, 3]);
  assert.deepEqual([...effects.outputs[0].anchors[1].tuples], [100n, 103n]);
  assert.deepEqual([...effects.values[0].keys], [0]);
  assert.deepEqual(valuesOf("text", effects.values[0].values, 1), ["old acc"]);
  assert.deepEqual([[...effects.maps[0].cleared], [...effects.maps[0].keys]], [[], [0, 0]]);
  assert.deepEqual(
    [effects.timers.map(({ timer }) => timer.tag), effects.holds.map(({ tuple }) => tuple)],
    [
      [1, 2],
      [100n, 103n],
    ],
  );
});

test("a call stops after the item that spends its budget", async () => {
  const plugin = await open(textBolt((emit) => ({ execute: ({ text }) => emit(text) })));
  const rows = Array(10).fill(["x".repeat(100)]);
  assert.equal((await plugin.execute(rows, { outputBudget: 250 })).consumed, 3);
  assert.equal((await plugin.execute(rows, { outputBudget: 0 })).rows.length, 1);
});

test("a map agrees with a model through writes, failures and scans", async () => {
  const names = [...Array(60).keys()].map((n) => ["a", "\uffff", "😀"][n % 3] + n);
  const order = (left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right));
  const sorted = (map) => [...map].sort(([left], [right]) => order(left, right));
  const admits = ({ tag, val }, name, side) =>
    tag === "unbounded" || side * order(name, valuesOf("text", val, 1)[0]) >= (tag === "included" ? 0 : 1);

  for (let seed = 0; seed < 40; seed++) {
    const roll = dice(seed);
    const stored = new Map(names.filter(() => roll(3)).map((name) => [name, 1n]));
    const imports = {
      getEntries: (_, __, subKeys) => column("int", [stored.get(valuesOf("text", subKeys, 1)[0]) ?? null]),
      scanEntries(_, __, start, end, limit) {
        const all = sorted(stored).filter(([name]) => admits(start, name, 1) && admits(end, name, -1));
        const page = all.slice(0, limit);
        const [subKeys, values] = ["text", "int"].map((type, n) =>
          column(
            type,
            page.map((entry) => entry[n]),
          ),
        );
        return { rows: page.length, subKeys, values, more: all.length > limit };
      },
    };
    let model = new Map(stored);
    const exported = textBolt((_, setup) => {
      const map = setup.map("map", "text", "int");
      function step(draft) {
        const [name, other, choice] = [names[roll(60)], names[roll(60)], roll(60)];
        if (choice === 0) [map, draft].forEach((it) => it.clear());
        else if (choice < 25) [map, draft].forEach((it) => it.set(name, BigInt(choice)));
        else if (choice < 40) [map, draft].forEach((it) => it.delete(name));
        assert.equal(map.get(other), draft.get(other));
        const wanted = sorted(draft).filter(([it]) => order(it, name) > 0 && order(it, other) <= 0);
        assert.deepEqual([...map.entries({ after: name, through: other })], wanted);
      }
      return {
        execute() {
          const draft = new Map(model);
          for (let n = 0; n < 4; n++) step(draft);
          assert.deepEqual([...map], sorted(draft));
          if (roll(3) === 0) throw new Invalid("undone");
          model = draft;
        },
      };
    });
    const plugin = await open(exported, { imports });
    const { failures, maps } = await plugin.execute(Array(10).fill([""]), { keys: keys(Array(10).fill(0)) });
    for (const { error } of failures) assert.equal(error.message, "undone");
    const [{ cleared, keys: written, subKeys, values }] = maps;
    if (cleared.length > 0) stored.clear();
    const numbers = valuesOf("int", values, written.length);
    valuesOf("text", subKeys, written.length).forEach((name, n) =>
      numbers[n] === null ? stored.delete(name) : stored.set(name, numbers[n]),
    );
    assert.deepEqual(stored, model);
  }
});

test("an async method is one transaction, with all that it started", async () => {
  const plugin = await open(
    textBolt((emit) => ({
      async execute({ text }) {
        Promise.resolve()
          .then(() => {})
          .then(() => {})
          .then(() => emit(`${text} late`));
        emit(await text);
        if (text === "bad") throw new Error("no");
      },
    })),
  );
  const { rows, outputs } = await plugin.execute([["a"], ["bad"], ["c"]]);
  assert.deepEqual(rows.flat(), ["a", "a late", "c", "c late"]);
  assert.deepEqual([...outputs[0].parents], [0, 0, 2, 2]);
});

test("work that would be lost halts the topology", async () => {
  const imports = { send: () => ({ status: 200, headers: [], body: new Uint8Array() }) };
  async function run(create) {
    const plugin = await open(
      textBolt((...given) => ({ execute: create(...given) })),
      { imports },
    );
    const { failures } = await plugin.execute([["a"]], { keys: keys([0], [column("int", [null])]) });
    if (failures.length > 0) throw failures[0].error;
  }
  const later = (work) =>
    void Promise.resolve()
      .then(work)
      .catch(() => {});
  await rejectsAs(
    run((emit) => () => later(() => emit("x"))),
    "fatal",
    /had not awaited/,
  );
  const writesLater = (_, setup) => {
    const value = setup.value("value", "int");
    return () => later(() => value.set(1));
  };
  await rejectsAs(run(writesLater), "fatal", /belong to a key/);
  await rejectsAs(
    run(() => () => new Promise(() => {})),
    "fatal",
    /nothing will settle/,
  );
  await rejectsAs(
    run(() => function* () {}),
    "fatal",
    /generator/,
  );
  await rejectsAs(
    run(() => () => void fetch("http://a").then(() => {})),
    "fatal",
    /did not wait/,
  );
  await rejectsAs(
    run(() => async () => void fetch("http://a")),
    "fatal",
    /did not wait/,
  );
  await run(() => () => Promise.all([fetch("http://a"), fetch("http://b")]));
});

test("fetch sends a request, and fails with the host's kind", async () => {
  const sent = [];
  function send(request) {
    if (sent.push(request) > 1) throw Object.assign(new Error(), { payload: { kind: "unavailable", message: "down" } });
    return { status: 404, headers: [{ name: "x-a", value: "b" }], body: Buffer.from('{"id":9007199254740993}') };
  }
  const exported = textBolt((emit) => ({
    async execute({ text }) {
      const response = await fetch(new URL("http://a/b"), { method: "post", body: text, signal: timeoutSignal(50) });
      emit(`${response.ok} ${response.headers.get("X-A")} ${(await response.json()).id}`);
    },
  }));
  const { rows, failures } = await (await open(exported, { imports: { send } })).execute([["é"], ["b"]]);
  assert.deepEqual(rows, [["false b 9007199254740993"]]);
  assert.deepEqual(failures, [{ row: 1, error: { kind: "unavailable", message: "down" } }]);
  const headers = [{ name: "content-type", value: "text/plain;charset=UTF-8" }];
  assert.deepEqual(sent[0], {
    method: "POST",
    url: "http://a/b",
    headers,
    body: Uint8Array.of(195, 169),
    timeoutMs: 50,
  });
});

test("mistakes in a definition are refused with their remedy", async () => {
  const execute = () => {};
  for (const [create, reason] of [
    [() => ({ execute, finishkey() {} }), /`finishkey` is not one of/],
    [() => ({}), /must return an object with `execute`/],
    [async () => ({ execute }), /cannot be async/],
    [(setup) => setup.stream({ word: "text" }), /a name comes first/],
    [(setup) => setup.stream("default", { word: "string" }), /`word` has the type `string`/],
    [(setup) => setup.value("a", "int", { ttl: 5 }), /`ttl` is not one of/],
    [(setup) => (setup.timers(), { execute }), /needs a `timer` method/],
    [(setup) => (setup.stream("default", {}).emit({}), { execute }), /emitted a tuple in `create`/],
  ]) {
    await assert.rejects(describe(bolt({ create })), reason);
  }
  assert.throws(() => bolt({ read: {}, create() {} }), /`read` is not one of/);
});

test("exports are named as topologies spell them", () => {
  const it = textBolt(() => {});
  const { catalog } = implement({ randomWords: it, parseHTTPLog: it, top10: it, helper() {} }, {});
  assert.equal(
    catalog
      .entries()
      .map(({ name }) => name)
      .join(),
    "random-words,parse-http-log,top10",
  );
  assert.throws(() => implement({ helper() {} }, {}), /exports no spout/);
});

test("a stack has the author's lines, and none of the SDK's", () => {
  setOrigins({ files: ["src/a.ts"], lines: ["", "2,0,7,20,0,9"] });
  const error = new TypeError("no", { cause: "why" });
  error.stack = "emit@/arashi-bundle.js:1:5\ncreate/execute@/arashi-bundle.js:2:20\ncreate/<@/arashi-bundle.js:2:21\n";
  const wanted = 'TypeError: no\n    at execute (src/a.ts:7)\n    at src/a.ts:9\ncaused by the plugin threw "why"';
  assert.equal(explain(error), wanted);
});

test("the console shows what JSON cannot", () => {
  const cycle = { n: 1n };
  cycle.self = [cycle];
  assert.equal(format(["%s%% %d", "a", 2, new Set(["b"])]), 'a% 2 Set { "b" }');
  assert.equal(format([cycle]), "{ n: 1n, self: [{ n: 1n, self: […] }] }");
});
