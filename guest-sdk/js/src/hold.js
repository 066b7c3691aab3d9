// Keeping a tuple open after `execute` returns.

import { toFailure } from "./errors.js";
import { refuse } from "./promises.js";
import { Changes, NO_ITEM } from "./transaction.js";

/** @import { Holder } from "./index.js" */
/** @import { Wiring } from "./transaction.js" */
/** @import { Effects, HoldAction } from "./wit.js" */

/**
 * @param {Wiring} wiring
 * @returns {Holder}
 */
export function newHolder({ cursor, journals }) {
  /** @type {Changes<Effects["holds"][number]>} */
  const changes = new Changes();
  journals.push({
    undo: (item) => changes.undo(item),
    end: (effects) => (effects.holds = changes.drain()),
  });

  /** @type {(tuple: bigint, action: HoldAction) => void} */
  const change = (tuple, action) => changes.push(cursor.item, { tuple, action });

  return {
    hold() {
      const { firstId, item } = cursor;
      if (firstId === undefined || item === NO_ITEM) return refuse("only `execute` has a tuple to hold");
      const held = new Held(firstId + BigInt(item), change);
      change(held.id, { tag: "hold" });
      return held;
    },
  };
}

export class Held {
  #change;

  /**
   * @param {bigint} id
   * @param {(tuple: bigint, action: HoldAction) => void} change
   */
  constructor(id, change) {
    this.id = id;
    this.#change = change;
  }

  ack() {
    this.#change(this.id, { tag: "ack" });
  }

  /** @param {Error} error */
  fail(error) {
    this.#change(this.id, { tag: "fail", val: toFailure(error) });
  }

  extend() {
    this.#change(this.id, { tag: "extend" });
  }
}
