// How each type's values get into and out of columns.
//
// Between the two they are *cells*: checked, and beyond the reach of later changes to what the author passed in.
// A `json` cell is its text, a `timestamp` cell its microseconds, and a missing value is null.

import { Misuse, list, sortOf } from "../errors.js";
import { parseJson, writeJson } from "./json.js";
import { decodeTexts, encodeTexts, joinBytes } from "./text.js";
import { Timestamp } from "./timestamp.js";

/** @import { Column } from "../wit.js" */

/** @typedef {any} Cell */

/**
 * @typedef {object} Codec
 * @property {(value: any, owner: string) => Cell} toCell The error names `owner`, such as "the field `count`".
 * @property {(cell: Cell) => any} fromCell
 * @property {(column: Column, rows: number) => ArrayLike<Cell>} decode
 * @property {(cells: Cell[]) => Omit<Column, "validity">} encode
 * @property {Cell} blank What fills the place of a null.
 * @property {boolean} varies Whether a cell has a `length`.
 */

const NO_BYTES = new Uint8Array();
const NO_OFFSETS = new Uint32Array();

/** @param {Cell} cell */
export const same = (cell) => cell;

/** @param {ArrayBufferView} cells */
const fixed = (cells) => ({ offsets: NO_OFFSETS, data: new Uint8Array(cells.buffer) });

/** @type {Pick<Codec, "decode" | "encode" | "blank" | "varies">} */
const INTEGERS = {
  decode: ({ data }, rows) => new BigInt64Array(data.buffer, data.byteOffset, rows),
  encode: (cells) => fixed(new BigInt64Array(cells)),
  blank: 0n,
  varies: false,
};

const TEXTS = { decode: decodeTexts, encode: encodeTexts, blank: "", varies: true };

/** @type {Record<string, Codec>} */
export const CODECS = {
  bool: {
    toCell: (value, owner) => (typeof value === "boolean" ? +value : refuse(owner, "a boolean", value)),
    fromCell: Boolean,
    decode: ({ data }) => data,
    encode: (cells) => fixed(new Uint8Array(cells)),
    blank: 0,
    varies: false,
  },
  int: { ...INTEGERS, toCell: toInteger, fromCell: same },
  float: {
    toCell: (value, owner) => (typeof value === "number" ? value : refuse(owner, "a number", value)),
    fromCell: same,
    decode: ({ data }, rows) => new Float64Array(data.buffer, data.byteOffset, rows),
    encode: (cells) => fixed(new Float64Array(cells)),
    blank: 0,
    varies: false,
  },
  text: {
    ...TEXTS,
    toCell: (value, owner) => (typeof value === "string" ? value : refuse(owner, "a string", value)),
    fromCell: same,
  },
  bytes: {
    toCell: (value, owner) =>
      value instanceof Uint8Array ? new Uint8Array(value) : refuse(owner, "a Uint8Array", value),
    // The bindings have a realm of their own, so a `slice` would fail the author's `instanceof Uint8Array`.
    fromCell: (cell) => new Uint8Array(cell),
    decode: ({ offsets, data }, rows) =>
      Array.from({ length: rows }, (_, row) => data.subarray(offsets[row], offsets[row + 1])),
    encode: joinBytes,
    blank: NO_BYTES,
    varies: true,
  },
  timestamp: { ...INTEGERS, toCell: toMicros, fromCell: (cell) => new Timestamp(cell) },
  json: { ...TEXTS, toCell: toJsonText, fromCell: parseJson },
};

/**
 * @param {string} type
 * @param {string} owner
 */
export function codecOf(type, owner) {
  if (Object.hasOwn(CODECS, type)) return CODECS[type];
  throw new Misuse(`${owner} has the type \`${type}\`, which is not one of ${list(Object.keys(CODECS))}`);
}

/**
 * @param {Codec} codec
 * @param {Column} column
 * @param {number} rows
 * @returns {ArrayLike<Cell>}
 */
export function readColumn(codec, column, rows) {
  const cells = codec.decode(column, rows);
  const { validity } = column;
  if (validity.length === 0) return cells;
  const withNulls = [];
  for (let row = 0; row < rows; row++) withNulls.push(validity[row >> 3] & (1 << (row & 7)) ? cells[row] : null);
  return withNulls;
}

/**
 * @param {Codec} codec
 * @param {Cell[]} cells Its nulls are overwritten.
 * @returns {Column}
 */
export function writeColumn(codec, cells) {
  let row = cells.indexOf(null);
  const validity = row < 0 ? NO_BYTES : new Uint8Array(Math.ceil(cells.length / 8)).fill(0xff);
  for (; row >= 0; row = cells.indexOf(null, row + 1)) {
    validity[row >> 3] &= ~(1 << (row & 7));
    cells[row] = codec.blank;
  }
  const { offsets, data } = codec.encode(cells);
  return { validity, offsets, data };
}

/** @type {Codec["toCell"]} */
function toInteger(value, owner) {
  if (typeof value === "bigint") {
    if (value >= -0x8000000000000000n && value <= 0x7fffffffffffffffn) return value;
    throw new RangeError(`${owner} takes an integer of 64 bits, and ${value} has more`);
  }
  if (Number.isSafeInteger(value)) return BigInt(value);
  if (typeof value !== "number") return refuse(owner, "a bigint or a whole number", value);
  const fault = Number.isInteger(value) ? "is too large for a number to be exact; use a bigint" : "is not one";
  throw new RangeError(`${owner} takes an integer, and ${value} ${fault}`);
}

/** @type {Codec["toCell"]} */
function toMicros(value, owner) {
  if (value instanceof Timestamp) return value.micros;
  if (!(value instanceof Date)) return refuse(owner, "a Timestamp or a Date", value);
  if (Number.isNaN(value.getTime())) throw new RangeError(`${owner} was given an invalid Date`);
  return Timestamp.from(value).micros;
}

/** @type {Codec["toCell"]} */
function toJsonText(value, owner) {
  let text;
  try {
    text = writeJson(value);
  } catch (cause) {
    throw new TypeError(`${owner} was given a value that cannot be written as JSON`, { cause });
  }
  return text ?? refuse(owner, "a JSON value", value);
}

/**
 * @param {string} owner
 * @param {string} wanted
 * @param {unknown} value
 * @returns {never}
 */
function refuse(owner, wanted, value) {
  throw new TypeError(`${owner} takes ${wanted}, but was given ${sortOf(value)}`);
}
