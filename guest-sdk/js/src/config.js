// A component's `config`, checked against what the author has declared.

import { parseJson } from "./data/json.js";
import { Fatal, Misuse, list, refuseUnknown } from "./errors.js";

/** @import { ConfigType, Json } from "./index.js" */

/** @typedef {{ wanted: string, read: (value: Json) => unknown }} Reader `read` gives nothing for a wrong value. */

/** @type {Record<string, Reader>} */
const READERS = {
  bool: { wanted: "true or false", read: (value) => (typeof value === "boolean" ? value : undefined) },
  int: { wanted: "an integer of 64 bits", read: readInteger },
  "safe-int": {
    wanted: "an integer of up to 53 bits",
    read: (value) => (Number.isSafeInteger(value) ? value : undefined),
  },
  float: {
    wanted: "a number",
    read: (value) => (typeof value === "number" || typeof value === "bigint" ? Number(value) : undefined),
  },
  text: { wanted: "text", read: (value) => (typeof value === "string" ? value : undefined) },
  json: { wanted: "any value", read: (value) => value },
};

/**
 * @param {string} json
 * @param {Record<string, ConfigType>} declared
 * @param {Record<string, unknown>} defaults
 */
export function readConfig(json, declared, defaults) {
  const given = /** @type {Record<string, Json>} */ (parseJson(json));
  const keys = Object.keys(declared);
  refuseUnknown(defaults, keys, "the config's keys");
  // A misspelt key is also a missing one, and its spelling is the more useful news.
  const unknown = Object.keys(given).find((key) => !keys.includes(key));
  if (unknown !== undefined) {
    const known = keys.length > 0 ? `the keys are ${list(keys)}` : "this export takes no config";
    throw new Fatal(`unknown key \`${unknown}\`; ${known}`);
  }

  /** @param {string} key */
  function read(key) {
    const type = declared[key];
    const reader = readerOf(key, type);
    const isNullable = typeof type === "string" && type.endsWith("?");
    if (!Object.hasOwn(given, key)) {
      if (Object.hasOwn(defaults, key)) return defaults[key];
      if (isNullable) return null;
      throw new Fatal(`the key \`${key}\` is missing; it takes ${reader.wanted}`);
    }
    const value = isNullable && given[key] === null ? null : reader.read(given[key]);
    if (value === undefined) throw new Fatal(`key \`${key}\`: expected ${reader.wanted}`);
    return value;
  }

  return Object.fromEntries(keys.map((key) => [key, read(key)]));
}

/**
 * @param {string} key
 * @param {ConfigType} type
 * @returns {Reader}
 */
function readerOf(key, type) {
  if (Array.isArray(type)) return { wanted: `one of ${list(type)}`, read: (value) => type.find((it) => it === value) };
  const name = String(type).replace(/\?$/, "");
  if (Object.hasOwn(READERS, name)) return READERS[name];
  throw new Misuse(
    `the type of the config key \`${key}\` must be a list of choices or one of ${list(Object.keys(READERS))}`,
  );
}

/** @param {Json} value */
function readInteger(value) {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : undefined;
  return typeof value === "bigint" && BigInt.asIntN(64, value) === value ? value : undefined;
}
