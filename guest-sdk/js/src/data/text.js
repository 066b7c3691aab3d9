// Text columns. The engine is an interpreter, so a column is converted in one native call wherever it can be.

/** @import { Column } from "../wit.js" */

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {string} text */
export function toUtf8(text) {
  return encoder.encode(text);
}

/** @param {Uint8Array} bytes */
export function fromUtf8(bytes) {
  return decoder.decode(bytes);
}

/**
 * @param {Column} column
 * @param {number} rows
 */
export function decodeTexts({ offsets, data }, rows) {
  const whole = decoder.decode(data);
  const texts = [];
  let start = 0;
  if (whole.length === data.length) {
    for (let row = 1; row <= rows; row++) texts.push(whole.substring(start, (start = offsets[row])));
  } else {
    for (let row = 1; row <= rows; row++) texts.push(decoder.decode(data.subarray(start, (start = offsets[row]))));
  }
  return texts;
}

/** @param {string[]} texts */
export function encodeTexts(texts) {
  const rows = texts.length;
  const whole = texts.join("");
  const data = encoder.encode(whole);
  const offsets = new Uint32Array(rows + 1);
  if (data.length === whole.length) {
    for (let row = 0, end = 0; row < rows;) offsets[row + 1] = end += texts[row++].length;
    return { offsets, data };
  }
  // Beyond ASCII, a NUL after each row shows how many bytes it took. That fails if a row has its own NUL, or if two
  // rows have the halves of one surrogate pair.
  const ended = encoder.encode(`${texts.join("\0")}\0`);
  if (ended.length !== data.length + rows || whole.includes("\0")) return joinBytes(texts.map(toUtf8));
  for (let row = 1, next = 0; row <= rows; row++) offsets[row] = (next = ended.indexOf(0, next) + 1) - row;
  return { offsets, data };
}

/** @param {Uint8Array[]} values */
export function joinBytes(values) {
  const offsets = new Uint32Array(values.length + 1);
  for (let row = 0, end = 0; row < values.length; row++) offsets[row + 1] = end += values[row].length;
  const data = new Uint8Array(offsets[values.length]);
  for (let row = 0; row < values.length; row++) data.set(values[row], offsets[row]);
  return { offsets, data };
}
