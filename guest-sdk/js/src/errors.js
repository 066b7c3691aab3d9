// Errors, each of a kind that tells the host what to do next.

import { explain } from "./stack.js";

/** @import { Failure } from "./wit.js" */

/** The host shows less than this, and the bindings are slow to hand over long strings. */
const MAX_MESSAGE_LENGTH = 16384;

export class Invalid extends Error {
  name = "Invalid";
}

export class Retry extends Error {
  name = "Retry";
}

export class Unavailable extends Error {
  name = "Unavailable";
}

export class Fatal extends Error {
  name = "Fatal";
}

/** A mistake in the use of the SDK. It is fatal, and shown with its stack. */
export class Misuse extends Error {}

export const ERRORS = { invalid: Invalid, retry: Retry, unavailable: Unavailable, fatal: Fatal };
const KINDS = /** @type {Failure["kind"][]} */ (Object.keys(ERRORS));

/**
 * @param {unknown} thrown
 * @param {Failure["kind"]} otherwise The kind of an exception that has none.
 * @returns {Failure}
 */
export function toFailure(thrown, otherwise = "invalid") {
  // The engine throws this string. It is no fault of the tuple's, so let the instance trap and be replaced.
  if (thrown === "out of memory") throw thrown;
  const kind = KINDS.find((name) => thrown instanceof ERRORS[name]);
  const message = kind ? String(/** @type {Error} */ (thrown).message) : explain(thrown);
  return { kind: kind ?? (thrown instanceof Misuse ? "fatal" : otherwise), message: shorten(message) };
}

/** @param {string} text */
export function shorten(text) {
  return text.slice(0, MAX_MESSAGE_LENGTH);
}

/**
 * Names what a value is. It leaves the value out, since that may be secret.
 * @param {unknown} value
 */
export function sortOf(value) {
  if (value === null || value === undefined) return String(value);
  const name = typeof value === "object" ? (value.constructor?.name ?? "Object") : typeof value;
  return `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

/** @param {Iterable<string>} names */
export function list(names) {
  return Array.from(names, (name) => `\`${name}\``).join(", ");
}

/**
 * A misspelt option or method would otherwise be ignored.
 * @param {object} given
 * @param {string[]} known
 * @param {string} what
 */
export function refuseUnknown(given, known, what) {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Misuse(`\`${unknown}\` is not one of ${what}, which are ${list(known)}`);
}
