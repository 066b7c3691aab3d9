// Bolts that take one window at a time.

import { Timestamp } from "../data/timestamp.js";
import { Fatal, Misuse } from "../errors.js";
import { create } from "../setup.js";
import { Context, toTimestamp } from "./context.js";
import { Inputs } from "./inputs.js";

/** @import { ReadRow } from "../data/tuples.js" */
/** @import { Start } from "../define.js" */
/** @import { Window } from "../index.js" */
/** @import { Call, Windows } from "../wit.js" */

/** @type {Start} */
export function startWindowBolt(definition, config) {
  const created = create(definition, config, ["execute"], ["open"]);
  const { methods, description, wiring } = created;
  if (description.features.length > 0) throw new Misuse("a `windowBolt` cannot hold tuples or set timers");
  description.features.push("windows");

  /** @type {(inputs: Inputs, call: Call) => ReturnType<typeof wiring.eachItem>} */
  function handle(inputs, call) {
    const { event, keys } = call;
    if (event.tag === "tick" || event.tag === "finish") return wiring.eachItem(1, undefined, () => {});
    if (event.tag !== "windows") throw new Fatal("it takes only windows, so it needs a `window:`");
    const context = new Context(inputs, call, wiring.cursor);
    const next = windowReader(inputs, event.val);
    return wiring.eachItem(event.val.windows.length, keys?.indices, (item) => methods.execute(next(item), context));
  }

  return {
    ...created,
    drive(task) {
      const inputs = new Inputs(description, task);
      return { execute: (/** @type {Call} */ call) => wiring.transact(call, () => handle(inputs, call)) };
    },
  };
}

/**
 * @param {Inputs} inputs
 * @param {Windows} given
 * @returns {(item: number) => Window<unknown>} To be called for each item in turn.
 */
function windowReader(inputs, given) {
  /** @type {ReadRow[]} */
  const readers = [];
  let rowsRead = 0;
  return (item) => {
    const { start, end, rows } = given.windows[item];
    const first = rowsRead;
    rowsRead += rows;
    const [sources, times] = [given.inputs.subarray(first, rowsRead), given.times.subarray(first, rowsRead)];
    return {
      tuples: Array.from(sources, (input, n) => (readers[input] ??= inputs.read(input, given.batch))(first + n)),
      start: new Timestamp(start),
      end: new Timestamp(end),
      bounds: [start, end],
      time: (index) => toTimestamp(times[index]),
      input: (index) => inputs.task.inputs[sources[index]],
    };
  };
}
