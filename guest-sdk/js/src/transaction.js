// What makes each item of a call (a tuple, window, timer or key) a transaction of its own.
//
// Handles buffer what is done through them, marked with the item that did it. Nothing is saved before an item:
// if it fails, each handle takes back the newest entries that bear its mark.

import { Misuse, toFailure } from "./errors.js";
import { quiet, refuse, settled } from "./promises.js";

/** @import { Outlet } from "./stream.js" */
/** @import { Call, Effects, Keys, Progress } from "./wit.js" */

/**
 * The buffer behind a handle.
 * @typedef {object} Journal
 * @property {(keys: Keys) => void} [begin]
 * @property {(item: number) => void} undo Takes back what the newest item did.
 * @property {(effects: Effects) => void} end Moves all that is buffered into `effects`.
 */

export const NO_ITEM = -1;

/** Where the running call has got to. Every handle shares it. */
export class Cursor {
  item = NO_ITEM;
  /** How many more bytes the call should emit. */
  budget = 0;
  /** @type {number | undefined} The item's row among the call's distinct keys. */
  key = undefined;
  /** @type {bigint | undefined} The id of item 0, if the items are tuples. */
  firstId = undefined;

  /** @returns {never} */
  noKey() {
    refuse(
      "state and timers belong to a key, and there is none here; " +
        "use them in `execute`, `timer`, `tickKey` or `finishKey`, and await every promise that does",
    );
  }
}

/** The other end of every handle that an export was given. */
export class Wiring {
  cursor = new Cursor();
  /** @type {Outlet[]} */
  outlets = [];
  /** @type {Journal[]} */
  journals = [];

  /**
   * Refuses tuples that were emitted with no item to be their parent.
   * @param {string} where
   */
  checkSilent(where) {
    if (this.outlets.some((outlet) => outlet.parents.includes(NO_ITEM))) {
      throw new Misuse(`the plugin emitted a tuple ${where}, so it has no parent`);
    }
  }

  /** Waits for stray promises, and refuses what they did. */
  async conclude() {
    await quiet();
    this.checkSilent("from a promise that it had not awaited");
  }

  /**
   * Runs one call of a bolt.
   * @param {Call} call
   * @param {() => Promise<Progress>} run
   */
  async transact({ event, keys, outputBudget }, run) {
    const { cursor, journals } = this;
    cursor.firstId = event.tag === "tuples" ? event.val.firstId : undefined;
    cursor.budget = outputBudget;
    /** @type {Effects} */
    const effects = {
      consumed: 0,
      failures: [],
      outputs: [],
      values: [],
      maps: [],
      timers: [],
      holds: [],
      again: false,
    };
    try {
      if (keys) for (const journal of journals) journal.begin?.(keys);
      Object.assign(effects, await run());
      await this.conclude();
    } finally {
      // Even after an error, so that the next call starts clean.
      for (const journal of journals) journal.end(effects);
    }
    if (cursor.firstId !== undefined && effects.failures.length > 0) forgetFailedTuples(effects, cursor.firstId);
    return effects;
  }

  /**
   * Handles items in order, until they or the budget run out, or a failure ends the call.
   * @param {number} items
   * @param {ArrayLike<number> | undefined} keys
   * @param {(item: number) => unknown} handle
   * @returns {Promise<Progress>}
   */
  async eachItem(items, keys, handle) {
    const { cursor } = this;
    const failures = [];
    let item = 0;
    for (; item < items && (cursor.budget > 0 || item === 0); item++) {
      cursor.item = item;
      if (keys !== undefined) cursor.key = keys[item];
      try {
        const returned = handle(item);
        if (typeof returned === "object") await settled(returned);
      } catch (thrown) {
        for (const journal of this.journals) journal.undo(item);
        const error = toFailure(thrown);
        failures.push({ row: item, error });
        cursor.budget -= error.message.length + 16;
        if (error.kind !== "invalid") items = item;
      }
    }
    cursor.item = NO_ITEM;
    cursor.key = undefined;
    return { consumed: item, failures };
  }
}

/**
 * A bolt that held a tuple and then failed it may still have its `Held`, and use it later in the call.
 * @param {Effects} effects
 * @param {bigint} firstId
 */
function forgetFailedTuples(effects, firstId) {
  const failed = new Set(effects.failures.map(({ row }) => firstId + BigInt(row)));
  effects.holds = effects.holds.filter(({ tuple }) => !failed.has(tuple));
  for (const anchors of effects.outputs.flatMap((output) => output.anchors)) {
    anchors.tuples = anchors.tuples.filter((id) => !failed.has(id));
  }
}

/**
 * Changes in the order that they were made, each with the item that made it.
 * @template T
 */
export class Changes {
  /** @type {number[]} */
  items = [];
  /** @type {T[]} */
  changes = [];

  /**
   * @param {number} item
   * @param {T} change
   */
  push(item, change) {
    this.items.push(item);
    this.changes.push(change);
  }

  /**
   * Removes the newest changes that `item` made, and returns them, newest first.
   * @param {number} item
   */
  undo(item) {
    while (this.items.at(-1) === item) this.items.pop();
    return this.changes.splice(this.items.length).reverse();
  }

  drain() {
    this.items.length = 0;
    return this.changes.splice(0);
  }
}
