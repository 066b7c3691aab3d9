// JSON whose integers keep all their digits.
//
// The built-in functions do the work. A large integer passes through them as a string behind a random mark.

/** The shortest integer that is not safe has 16 digits. */
const MANY_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?[1-9]\d*$/;

/**
 * @param {string} text
 * @returns {import("../index.js").Json}
 */
export function parseJson(text) {
  if (!MANY_DIGITS.test(text)) return JSON.parse(text);
  const mark = newMark();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    token.length >= 16 && INTEGER.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/**
 * @param {unknown} value
 * @returns {string | undefined} Nothing for `undefined`, a function or a symbol.
 */
export function writeJson(value) {
  try {
    const text = JSON.stringify(value);
    // A Map, a Set and a promise would all be written as an empty object.
    if (!text?.includes("{}")) return text;
  } catch {
    // It has a bigint, or else the slow way meets the same error.
  }
  const mark = newMark();
  const marked = JSON.stringify(value, (_, part) => {
    if (part instanceof Map || part instanceof Set || part instanceof Promise) {
      throw new TypeError(`JSON cannot hold a ${part.constructor.name}`);
    }
    return typeof part === "bigint" ? mark + part : part;
  });
  const [first, ...rest] = marked.split(`"${mark}`);
  return first + rest.map((piece) => piece.replace('"', "")).join("");
}

function newMark() {
  return `#${Math.random()}#${Math.random()}#`;
}
