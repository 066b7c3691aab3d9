// Accumulators as they are stored: the version `1`, and then JSON.
//
// An accumulator must come back just as it was, or a sum would turn from a bigint into a number between two calls.
// So all that JSON lacks is an array whose first item names its type, and a list is one of those too.

import { Fatal, Misuse, sortOf } from "../errors.js";
import { Timestamp } from "./timestamp.js";

const VERSION = "1";

/** @param {unknown} accumulator */
export function pack(accumulator) {
  return VERSION + JSON.stringify(tag(accumulator));
}

/** @param {string} text */
export function unpack(text) {
  try {
    if (text.startsWith(VERSION)) return untag(JSON.parse(text.slice(VERSION.length)));
  } catch {
    // It is refused below, as one of another version is.
  }
  throw new Fatal("a stored accumulator was not written by this SDK; give the state a new name");
}

/**
 * @param {any} value
 * @returns {unknown}
 */
function tag(value) {
  if (typeof value === "bigint") return ["int", String(value)];
  if (typeof value === "number") {
    if (Object.is(value, -0)) return ["float", "-0"];
    return Number.isFinite(value) ? value : ["float", String(value)];
  }
  if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
  if (value === undefined) return ["undefined"];
  switch (Object.getPrototypeOf(value)) {
    case Array.prototype:
      return ["list", Array.from(value, tag)];
    case Object.prototype:
    case null:
      return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, tag(part)]));
    case Map.prototype:
      return ["map", Array.from(value, (/** @type {unknown[]} */ entry) => entry.map(tag))];
    case Set.prototype:
      return ["set", Array.from(value, tag)];
    case Uint8Array.prototype:
      return ["bytes", Array.from(value)];
    case Timestamp.prototype:
      return ["timestamp", String(value.micros)];
    case Date.prototype:
      return ["date", String(value.getTime())];
  }
  throw new Misuse(
    `an accumulator cannot hold ${sortOf(value)}; ` +
      "use primitives, arrays, plain objects, Map, Set, Uint8Array, Date and Timestamp",
  );
}

/** @type {Record<string, (content: any) => unknown>} */
const UNTAG = {
  int: BigInt,
  float: Number,
  undefined: () => undefined,
  list: (items) => items.map(untag),
  map: (entries) => new Map(entries.map((/** @type {unknown[]} */ entry) => entry.map(untag))),
  set: (items) => new Set(items.map(untag)),
  bytes: (bytes) => new Uint8Array(bytes),
  timestamp: (micros) => new Timestamp(BigInt(micros)),
  date: (millis) => new Date(Number(millis)),
};

/**
 * @param {unknown} value
 * @returns {any}
 */
function untag(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return UNTAG[value[0]](value[1]);
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, untag(part)]));
}
