// Reads the tuples and keys that a task is given.

import { compileReader } from "../data/tuples.js";

/** @import { ReadRow } from "../data/tuples.js" */
/** @import { Task } from "../index.js" */
/** @import { Batch, Description } from "../wit.js" */

export class Inputs {
  /** @type {((batch: Batch) => ReadRow)[]} */
  #readers = [];
  /** @type {((batch: Batch) => ReadRow) | undefined} */
  #keyReader;
  #description;

  /**
   * @param {Description} description
   * @param {Task} task
   */
  constructor(description, task) {
    this.#description = description;
    this.task = task;
  }

  /**
   * The host names no input for a function in a pipeline.
   * @param {number} input
   */
  fields(input) {
    return this.#description.reads ?? this.task.inputs[input]?.fields ?? [];
  }

  /**
   * @param {number} input
   * @param {Batch} batch
   */
  read(input, batch) {
    return (this.#readers[input] ??= compileReader(this.fields(input)))(batch);
  }

  /** @param {Batch} distinct */
  readKeys(distinct) {
    const { reads = [], key } = this.#description;
    return (this.#keyReader ??= compileReader(key?.map((index) => reads[index]) ?? this.task.key))(distinct);
  }
}
