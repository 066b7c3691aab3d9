// A host for the SDK under Node. It makes and reads columns by the WIT's words, with none of the SDK's code.

import { runInNewContext } from "node:vm";

import { implement } from "../src/plugin.js";

/** The real bindings make their arrays in another realm. */
const ForeignBytes = runInNewContext("Uint8Array");
const VARYING = ["text", "bytes", "json"];

export function column(type, values) {
  const parts = values.map((value) => {
    if (VARYING.includes(type)) return Buffer.from(value ?? "");
    if (type === "bool") return Buffer.of(value ? 1 : 0);
    return Buffer.from((type === "float" ? Float64Array.of(value ?? 0) : BigInt64Array.of(value ?? 0n)).buffer);
  });
  const offsets = [0];
  for (const part of parts) offsets.push(offsets.at(-1) + part.length);
  const validity = new Uint8Array(values.includes(null) ? Math.ceil(values.length / 8) : 0);
  values.forEach((value, row) => (validity[row >> 3] |= (value !== null) << (row % 8)));
  const data = new Uint8Array(Buffer.concat(parts));
  return { validity, offsets: new Uint32Array(VARYING.includes(type) ? offsets : []), data };
}

export function valuesOf(type, { validity, offsets, data }, rows) {
  const bytes = Buffer.from(data);
  return Array.from({ length: rows }, (_, row) => {
    if (validity.length > 0 && !(validity[row >> 3] & (1 << (row % 8)))) return null;
    if (type === "bytes") return data.slice(offsets[row], offsets[row + 1]);
    if (VARYING.includes(type)) return bytes.toString("utf8", offsets[row], offsets[row + 1]);
    if (type === "bool") return data[row] === 1;
    return type === "float" ? bytes.readDoubleLE(row * 8) : bytes.readBigInt64LE(row * 8);
  });
}

export function batch(fields, rows) {
  const valuesIn = (n) => rows.map((row) => row[n]);
  const columns = fields.map(({ type }, n) => column(type, valuesIn(n)));
  return { rows: rows.length, columns: columns.map((it) => ({ ...it, data: new ForeignBytes(it.data) })) };
}

export function rowsOf(fields, { rows, columns }) {
  const values = fields.map(({ type }, n) => valuesOf(type, columns[n], rows));
  return Array.from({ length: rows }, (_, row) => values.map((ofField) => ofField[row]));
}

export function describe(exported, config = "{}") {
  return implement({ it: exported }, {}).catalog.describe("it", config);
}

/** Opens the export. `execute` takes rows, and adds `rows`, those of the first stream, to the effects. */
export async function open(exported, { config = "{}", imports = {}, positions, ...task } = {}) {
  const world = implement({ it: exported }, imports);
  const description = await world.catalog.describe("it", config);
  const kind = world[exported.kind];
  const defaults = { topology: "t", component: "c", index: 0, count: 1, inputs: [], subscribers: [], key: [] };
  const partitions = await kind.open("it", { ...defaults, config, ...task }, positions);

  async function call(event, options = {}) {
    const effects = await kind.execute({ event, now: 0n, epoch: 1n, outputBudget: 1 << 20, ...options });
    const output = effects.outputs.find(({ stream }) => stream === 0);
    return { ...effects, rows: output ? rowsOf(description.streams[0].fields, output.tuples) : [] };
  }

  function execute(rows, options) {
    const val = { input: 0, batch: batch(description.reads, rows), times: new BigInt64Array(), firstId: 100n };
    return call({ tag: "tuples", val }, options);
  }

  return { ...kind, description, partitions, call, execute };
}

/** The `keys` of a call whose items have these keys, which have these values. */
export function keys(indices, values = []) {
  return { distinct: { rows: Math.max(...indices) + 1, columns: [] }, indices: new Uint32Array(indices), values };
}

/** Gives whole numbers below a bound, the same ones for the same seed. */
export function dice(seed) {
  return (bound) => Math.floor(((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32) * bound);
}
