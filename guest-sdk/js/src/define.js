// The functions that authors make exports with.

import { Misuse, refuseUnknown } from "./errors.js";
import { startAggregator, startCombiner, startReducer } from "./kinds/aggregator.js";
import { startBolt } from "./kinds/bolt.js";
import { startSink } from "./kinds/sink.js";
import { startSpout } from "./kinds/spout.js";
import { startWindowBolt } from "./kinds/window.js";

/** @import { Task } from "./index.js" */
/** @import { Created, Definition } from "./setup.js" */

/** @typedef {Created & { drive: (task: Task) => any }} Started `drive` gives the functions of its WIT interface. */
/** @typedef {(definition: Definition & Record<string, any>, config: string) => Started} Start */

export class Export {
  /**
   * @param {string} kind The WIT interface that runs it.
   * @param {(config: string) => Started} start
   */
  constructor(kind, start) {
    this.kind = kind;
    this.start = start;
  }
}

/**
 * @param {string} kind
 * @param {Start} start
 * @param {string[]} options
 */
function definer(kind, start, options) {
  return (/** @type {Definition} */ definition) => {
    if (typeof definition?.create !== "function") {
      throw new Misuse("an export is defined by an object with a function `create(setup)`");
    }
    refuseUnknown(definition, [...options, "create"], "the parts of this definition");
    return new Export(kind, (config) => start(definition, config));
  };
}

export const bolt = definer("bolt", startBolt, ["reads", "key"]);
export const windowBolt = definer("bolt", startWindowBolt, ["reads", "key"]);
export const spout = definer("spout", startSpout, ["start", "cannotRewind"]);
export const sink = definer("sink", startSink, ["reads"]);
export const combiner = definer("aggregator", startCombiner, ["reads", "gives"]);
export const reducer = definer("aggregator", startReducer, ["reads", "gives"]);
export const aggregator = definer("aggregator", startAggregator, ["reads", "start", "manyRows"]);

export const Next = {
  now: { waitMs: 0 },
  never: { waitMs: Infinity },
  /** @param {number} milliseconds */
  after(milliseconds) {
    if (!Number.isFinite(milliseconds)) throw new RangeError("`Next.after` takes a finite number of milliseconds");
    return { waitMs: Math.max(0, milliseconds) };
  },
};
