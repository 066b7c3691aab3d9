// Tuples and their values, spelled as JSON so that the text "1" differs from the number.

import { h } from "../lib/dom.js";

const MAX_FIELDS = 100;

/** @param {unknown} it As `parseExactly` gives it. */
export function value(it) {
  const kind = it === null ? "null" : JSON.isRawJSON(it) ? "number" : typeof it;
  return h("span", { class: `value is-${kind}` }, JSON.stringify(it));
}

/** @param {unknown} fields An object, unless the server had to cut it short. */
export function tuple(fields) {
  const isObject = typeof fields === "object" && fields && !Array.isArray(fields) && !JSON.isRawJSON(fields);
  if (!isObject || Object.keys(fields).length > MAX_FIELDS) return value(fields);
  const pairs = Object.entries(fields).map(([name, it]) => h("span", {}, h("i", {}, name), " ", value(it), " "));
  return h("span", { class: "tuple" }, pairs);
}
