// A `console` that writes to the plugin's log.

import { Timestamp } from "../data/timestamp.js";
import { shorten } from "../errors.js";
import { host, isConnected } from "../host.js";
import { explain } from "../stack.js";

const LEVELS = /** @type {const} */ ({ debug: "debug", log: "info", info: "info", warn: "warn", error: "error" });
const MAX_DEPTH = 4;
const MAX_ITEMS = 100;

/** @param {Console} console */
export function redirect(console) {
  for (const method of /** @type {(keyof typeof LEVELS)[]} */ (Object.keys(LEVELS))) {
    const duringBuild = console[method].bind(console);
    console[method] = (...values) => {
      const message = shorten(format(values));
      if (isConnected()) host().log(LEVELS[method], message);
      else duringBuild(message);
    };
  }
}

/** @param {unknown[]} values */
export function format([...values]) {
  const plain = (/** @type {unknown} */ value) => (typeof value === "string" ? value : show(value, MAX_DEPTH));
  if (typeof values[0] === "string" && values.length > 1) {
    values[0] = values[0].replace(/%[sdifoOj%]/g, (mark) => {
      if (mark === "%%") return "%";
      return values.length > 1 ? plain(values.splice(1, 1)[0]) : mark;
    });
  }
  return values.map(plain).join(" ");
}

/**
 * @param {any} value
 * @param {number} depth Also what ends a cycle.
 * @returns {string}
 */
function show(value, depth) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[function ${value.name}]`;
  if (value instanceof Error) return explain(value);
  if (value instanceof Date) return String(value.toJSON());
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Timestamp || value instanceof RegExp || value instanceof URL) return String(value);
  if (depth === 0) return "…";

  const inner = (/** @type {unknown} */ part) => show(part, depth - 1);
  if (value instanceof Map) return `Map { ${some(value, ([key, part]) => `${inner(key)} => ${inner(part)}`)} }`;
  if (value instanceof Set) return `Set { ${some(value, inner)} }`;
  if (Array.isArray(value) || value instanceof Uint8Array) return `[${some(value, inner)}]`;
  const properties = some(Object.entries(value), ([key, part]) => `${key}: ${inner(part)}`);
  return properties ? `{ ${properties} }` : "{}";
}

/**
 * @param {Iterable<any>} items
 * @param {(item: any) => string} showItem
 */
function some(items, showItem) {
  const shown = [];
  for (const item of items) {
    if (shown.length === MAX_ITEMS) return `${shown.join(", ")}, …`;
    shown.push(showItem(item));
  }
  return shown.join(", ");
}
