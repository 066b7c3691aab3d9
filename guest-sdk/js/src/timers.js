// Calling a bolt back at a time, for a key.

import { CODECS } from "./data/codecs.js";
import { Misuse } from "./errors.js";
import { Changes } from "./transaction.js";

/** @import { NewTimer, Timers } from "./index.js" */
/** @import { Wiring } from "./transaction.js" */
/** @import { Effects } from "./wit.js" */

/**
 * @param {Wiring} wiring
 * @returns {Timers}
 */
export function newTimers({ cursor, journals }) {
  /** @type {Changes<Effects["timers"][number]>} */
  const changes = new Changes();
  journals.push({
    undo: (item) => changes.undo(item),
    end: (effects) => (effects.timers = changes.drain()),
  });

  /** @type {(timer: NewTimer, set: boolean) => void} */
  const write = ({ clock, at, tag = 0 }, set) => {
    if (clock !== "processing" && clock !== "event") throw new Misuse("a timer's `clock` is `processing` or `event`");
    if (typeof tag !== "number" || tag !== tag >>> 0) {
      throw new RangeError("a timer's `tag` is a whole number from 0 to 4294967295");
    }
    const timer = { clock, at: CODECS.timestamp.toCell(at, "a timer's `at`"), tag };
    changes.push(cursor.item, { key: cursor.key ?? cursor.noKey(), timer, set });
    cursor.budget -= 32;
  };

  return { set: (timer) => write(timer, true), cancel: (timer) => write(timer, false) };
}
