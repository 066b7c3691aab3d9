// Measures as people read them. One that is unknown is a dash.

/** @typedef {(value: number | null | undefined) => string} Format */

const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en");
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {(value: number) => string} format @returns {Format} */
const known = (format) => (value) => (typeof value === "number" ? format(value) : "–");

/** @param {[string, number][]} units From the smallest. */
const inUnits = (units) =>
  known((value) => {
    const [name, size] = units.findLast(([, size]) => value >= size * 0.9995) ?? units[0];
    return value === 0 ? "0" : `${THREE_DIGITS.format(value / size)} ${name}`;
  });

export const count = known(WHOLE.format);
export const amount = known(COMPACT.format);
export const rate = known((value) => `${COMPACT.format(value)}/s`);
export const percent = known((value) => `${Math.round(value * 100)}%`);
export const cores = known((value) => value.toFixed(2));
export const skew = known((value) => `${value.toFixed(1)}×`);
export const bytes = inUnits(["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]));
export const seconds = inUnits(Object.entries({ ns: 1e-9, µs: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600 }));

/** @param {Activity} activity */
export function lag({ lag_records, lag_bytes }) {
  const parts = [lag_records !== null && amount(lag_records), lag_bytes !== null && bytes(lag_bytes)];
  return parts.filter(Boolean).join(" + ") || "–";
}

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Intl.DateTimeFormat} format @returns {(time: string | number) => string} */
const timeIn = (format) => (time) => (isNaN(+new Date(time)) ? String(time) : format.format(new Date(time)));

export const clock = timeIn(CLOCK);
export const date = timeIn(CALENDAR);

/** @param {string} text @param {number} length */
export const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** @param {number} tasks @param {string[]} nodes None on a single server. */
export const placed = (tasks, nodes = []) => counted(tasks, "task") + (nodes.length ? ` on ${nodes.join(", ")}` : "");
