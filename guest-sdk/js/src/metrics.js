// A plugin's own measurements. They are gathered here, and reported once at the end of a call.

import { host } from "./host.js";

/** As many as the host takes at once. */
const MAX_OBSERVATIONS = 65536;

/** @type {Map<string, number>} */
const counters = new Map();
/** @type {Map<string, number>} */
const gauges = new Map();
/** @type {Map<string, number[]>} */
const histograms = new Map();

/** @type {typeof import("./index.js").counter} */
export function counter(name) {
  return {
    add(amount = 1) {
      if (amount < 0) throw new RangeError(`the counter \`${name}\` cannot go down`);
      counters.set(name, (counters.get(name) ?? 0) + finite(name, amount));
    },
  };
}

/** @type {typeof import("./index.js").gauge} */
export function gauge(name) {
  return { set: (value) => void gauges.set(name, finite(name, value)) };
}

/** @type {typeof import("./index.js").histogram} */
export function histogram(name) {
  return {
    observe(value) {
      const number = finite(name, value);
      let values = histograms.get(name);
      if (!values) histograms.set(name, (values = []));
      if (values.push(number) === MAX_OBSERVATIONS) reportMetrics();
    },
  };
}

export function reportMetrics() {
  counters.forEach((amount, name) => host().add(String(name), amount));
  gauges.forEach((value, name) => host().set(String(name), value));
  histograms.forEach((values, name) => host().observe(String(name), new Float64Array(values)));
  for (const gathered of [counters, gauges, histograms]) gathered.clear();
}

/**
 * @param {string} name
 * @param {number | bigint} value
 */
function finite(name, value) {
  const number = typeof value === "bigint" ? Number(value) : value;
  if (Number.isFinite(number)) return number;
  throw new RangeError(`the metric \`${name}\` takes a finite number`);
}
