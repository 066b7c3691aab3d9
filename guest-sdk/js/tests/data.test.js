import assert from "node:assert/strict";
import test from "node:test";

import { pack, unpack } from "../src/data/accumulator.js";
import { parseJson, writeJson } from "../src/data/json.js";
import { decodeTexts, encodeTexts } from "../src/data/text.js";
import { bolt, Timestamp } from "../src/index.js";
import { column, describe, dice, open } from "./fake.js";

const echo = (fields) =>
  bolt({ reads: fields, create: (setup) => ({ execute: setup.stream("default", fields).emit }) });

test("every type comes through with nulls and extremes", async () => {
  const plugin = await open(
    echo({ a: "bool?", b: "int?", c: "float?", d: "text?", e: "bytes?", f: "timestamp?", g: "json?" }),
  );
  const rows = [
    [true, -(2n ** 63n), -0, "\ufeffa\0", Uint8Array.of(0, 255), -1n, '{"n":[9223372036854775807,1.5]}'],
    Array(7).fill(null),
    [false, 2n ** 63n - 1n, NaN, "😀", new Uint8Array(), 253402300799999999n, '"1234567890123456789"'],
  ];
  assert.deepEqual((await plugin.execute(rows)).rows, rows);
});

test("a field's name is only ever a name", async () => {
  const plugin = await open(
    echo(Object.fromEntries(["__proto__", '"]; throw 1; //`\n', "a b"].map((n) => [n, "text"]))),
  );
  assert.deepEqual((await plugin.execute([["x", "y", "z"]])).rows, [["x", "y", "z"]]);
});

test("a wrong value names its field, and leaves nothing behind", async () => {
  const wrong = [
    [{ word: "a", n: 2 ** 53 }, /field `n`.*too large.*bigint/],
    [{ word: "a", n: 1.5 }, /field `n` takes an integer, and 1.5/],
    [{ word: "a", n: 2n ** 63n }, /field `n`.*64 bits/],
    [{ word: "a", n: "1" }, /field `n`.*given a string/],
    [{ n: 1 }, /field `word` takes a string, but was given undefined/],
    ["a", /a tuple is an object such as { word, n, doc }/],
    [{ word: "a", n: 1, doc: { seen: new Set([1]) } }, /field `doc`.*cannot hold a Set/s],
  ];
  const plugin = await open(
    bolt({
      reads: { index: "int" },
      create(setup) {
        const out = setup.stream("default", { word: "text", n: "int", doc: "json?" });
        return { execute: ({ index }) => out.emit(wrong[index]?.[0] ?? { word: "right", n: 7 }) };
      },
    }),
  );
  const { rows, failures } = await plugin.execute([...wrong, "right"].map((_, index) => [BigInt(index)]));
  assert.deepEqual(rows, [["right", 7n, null]]);
  wrong.forEach(([, reason], row) => assert.match(failures[row].error.message, reason));
});

test("text columns agree with converting each row alone", () => {
  const roll = dice(1);
  const pieces = ["a", "bc", "", "é", "嵐", "😀", "\ufeff", "\0", "\ud83d", "\ude00"];
  for (let round = 0; round < 3000; round++) {
    const variety = 1 + roll(pieces.length);
    const text = () => Array.from({ length: roll(3) }, () => pieces[roll(variety)]).join("");
    const texts = Array.from({ length: roll(6) }, text);
    const { offsets, data } = column("text", texts);
    assert.deepEqual(encodeTexts(texts), { offsets, data });
    const wellFormed = texts.map((it) => it.toWellFormed());
    assert.deepEqual(decodeTexts({ offsets, data }, texts.length), wellFormed);
  }
});

test("JSON keeps large integers, and changes nothing else", () => {
  const text = '{"9007199254740993":[9007199254740991,-9007199254740993,0.12345678901234568,"\\"9007199254740993",{}]}';
  const value = { "9007199254740993": [2 ** 53 - 1, -(2n ** 53n) - 1n, 0.12345678901234568, '"9007199254740993', {}] };
  assert.deepEqual(parseJson(text), value);
  assert.equal(writeJson(value), text);
  assert.equal(writeJson(2n ** 64n), "18446744073709551616");
  assert.equal(parseJson("10000000000000000e2"), 1e18);
  assert.throws(() => parseJson("[9007199254740993"), SyntaxError);
});

test("an accumulator comes back as it was", () => {
  const value = {
    list: [1, 1n, -0, NaN, -Infinity, undefined, null, "int", ["int", "1"]],
    map: new Map([[1n, new Set([Uint8Array.of(1)])]]),
    times: [new Timestamp(-1n), new Date(5)],
  };
  assert.deepEqual(unpack(pack(value)), value);
  assert.equal(pack({ sum: 3n, seen: ["a"] }), '1{"sum":["int","3"],"seen":["list",["a"]]}');
  assert.throws(() => pack(new (class Ranking {})()), /cannot hold a Ranking/);
  assert.throws(() => unpack("2[]"), /not written by this SDK/);
});

test("a timestamp keeps microseconds, before 1970 too", () => {
  const time = new Timestamp(-1n);
  assert.equal(String(time), "1969-12-31T23:59:59.999999Z");
  assert.equal(time.millis, -1);
  assert.equal(time.plus(1.5).micros, 1499n);
  assert.ok(time < Timestamp.from(new Date(0)));
});

test("config is typed, and its errors name the key but never the value", async () => {
  let config;
  const exported = bolt({
    create(setup) {
      config = setup.config({ big: "int", size: "safe-int", mode: ["a", "b"], note: "text?" }, { size: 3, mode: "a" });
      return { execute() {} };
    },
  });
  await describe(exported, '{"big":9223372036854775807,"mode":"b"}');
  assert.deepEqual(config, { big: 2n ** 63n - 1n, size: 3, mode: "b", note: null });
  for (const [given, reason] of [
    ["{}", "the key `big` is missing; it takes an integer of 64 bits"],
    ['{"bgi":1}', "unknown key `bgi`; the keys are `big`, `size`, `mode`, `note`"],
    ['{"big":9223372036854775808}', "key `big`: expected an integer of 64 bits"],
    ['{"big":1,"size":9007199254740993}', "key `size`: expected an integer of up to 53 bits"],
    ['{"big":1,"mode":"hunter2"}', "key `mode`: expected one of `a`, `b`"],
  ]) {
    assert.equal(await describe(exported, given).catch((message) => message), reason);
  }
  await assert.rejects(describe(echo({}), '{"a":1}'), /this export takes no config/);
});
