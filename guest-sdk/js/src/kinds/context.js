// What a bolt can learn about the item that it is handling.

import { Timestamp } from "../data/timestamp.js";
import { Misuse } from "../errors.js";

/** @import { ReadRow } from "../data/tuples.js" */
/** @import { Cursor } from "../transaction.js" */
/** @import { Call } from "../wit.js" */
/** @import { Inputs } from "./inputs.js" */

export class Context {
  wantsAnotherCall = false;
  #inputs;
  #call;
  #cursor;
  /** @type {ReadRow | undefined} */
  #readKey;

  /**
   * @param {Inputs} inputs
   * @param {Call} call
   * @param {Cursor} cursor
   */
  constructor(inputs, call, cursor) {
    this.task = inputs.task;
    this.now = new Timestamp(call.now);
    this.watermark = toTimestamp(call.watermark);
    this.epoch = call.epoch;
    this.#inputs = inputs;
    this.#call = call;
    this.#cursor = cursor;
  }

  get input() {
    const { event } = this.#call;
    if (event.tag !== "tuples") throw new Misuse("only a tuple has an input");
    return this.task.inputs[event.val.input];
  }

  get row() {
    return this.#cursor.item;
  }

  get key() {
    const { keys } = this.#call;
    const row = this.#cursor.key;
    if (!keys || row === undefined) {
      throw new Misuse("the plugin asks for its key where it has none, or has no state, timers or windows");
    }
    return (this.#readKey ??= this.#inputs.readKeys(keys.distinct))(row);
  }

  get eventTime() {
    const { event } = this.#call;
    return event.tag === "tuples" ? toTimestamp(event.val.times[this.row]) : null;
  }

  get isFull() {
    return this.#cursor.budget <= 0;
  }

  callAgain() {
    const { tag } = this.#call.event;
    if (tag !== "tick" && tag !== "finish") throw new Misuse("only `tick` and `finish` can be called again");
    this.wantsAnotherCall = true;
  }
}

/** @param {bigint | undefined} micros */
export function toTimestamp(micros) {
  return micros === undefined ? null : new Timestamp(micros);
}
