// Aggregators in their general form, and Trident's two short forms turned into it.

import { pack, unpack } from "../data/accumulator.js";
import { CODECS, readColumn, writeColumn } from "../data/codecs.js";
import { Misuse } from "../errors.js";
import { isPromise } from "../promises.js";
import { create } from "../setup.js";
import { NO_ITEM } from "../transaction.js";
import { Inputs } from "./inputs.js";

/** @import { Start, Started } from "../define.js" */
/** @import { Aggregator, Setup } from "../index.js" */
/** @import { Created } from "../setup.js" */
/** @import { Batch, Column } from "../wit.js" */

/** @type {Start} */
export function startAggregator(definition, config) {
  const created = create(definition, config, ["add", "complete"], ["merge"]);
  if (definition.start === undefined) throw new Misuse("an aggregator needs `start`, the accumulator of no tuples");
  if (definition.manyRows) created.description.features.push("many-rows");
  const { methods } = created;
  return general(created, pack(definition.start), {
    add: (accumulator, tuple) => given("add", methods.add(accumulator, tuple)),
    merge: methods.merge && ((accumulator, other) => given("merge", methods.merge(accumulator, other))),
    complete: (accumulator) => given("complete", methods.complete(accumulator) ?? null),
  });
}

/** @type {Start} */
export function startCombiner(definition, config) {
  const [created, emit] = createFold(definition, config, ["init", "combine", "zero"]);
  const { methods } = created;
  // `zero` stands for no tuples, and is never combined: it need not be an identity.
  /** @type {(left: unknown, right: unknown) => unknown} */
  const merge = (left, right) => (left === undefined ? right : given("combine", methods.combine(left, right)));
  return general(created, pack(undefined), {
    add: (value, tuple) => merge(value, given("init", methods.init(tuple))),
    merge,
    complete: (value) => emit(value === undefined ? given("zero", methods.zero()) : value),
  });
}

/** @type {Start} */
export function startReducer(definition, config) {
  const [created, emit] = createFold(definition, config, ["init", "reduce"]);
  const { methods } = created;
  const orFirst = (/** @type {unknown} */ value) => (value === undefined ? given("init", methods.init()) : value);
  return general(created, pack(undefined), {
    add: (value, tuple) => given("reduce", methods.reduce(orFirst(value), tuple)),
    complete: (value) => emit(orFirst(value)),
  });
}

/**
 * @param {Parameters<Start>[0]} definition
 * @param {string} config
 * @param {string[]} required
 * @returns {[Created, (value: unknown) => void]}
 */
function createFold(definition, config, required) {
  const { reads, gives } = definition;
  if (gives === undefined) throw new Misuse("a combiner or a reducer needs `gives`, the type of its result");
  const isLone = typeof gives === "string";
  const withStream = (/** @type {Setup} */ setup) => {
    setup.stream("default", isLone ? { value: gives } : gives);
    return definition.create(setup);
  };
  const created = create({ reads, create: withStream }, config, required, []);
  const { emit } = created.wiring.outlets[0];
  return [created, isLone ? (value) => emit({ value }) : emit];
}

/**
 * @param {string} method
 * @param {unknown} returned
 */
function given(method, returned) {
  if (returned === undefined) throw new Misuse(`\`${method}\` must return a value`);
  if (typeof returned === "object" && isPromise(returned)) throw new Misuse(`\`${method}\` cannot be async`);
  return returned;
}

/**
 * @param {Created} created
 * @param {string} start The packed accumulator of a group with no tuples.
 * @param {Aggregator<unknown, unknown>} aggregator
 * @returns {Started}
 */
function general(created, start, { add, merge, complete }) {
  const { description, wiring } = created;
  if (merge) description.features.push("combines");

  /**
   * Unpacks only the accumulators that are touched.
   * @param {Column} before
   * @param {Uint32Array} groups
   * @param {(accumulator: unknown, row: number) => unknown} step
   */
  function fold(before, groups, step) {
    const cells = cellsOf(before);
    const touched = new Array(cells.length).fill(undefined);
    for (let row = 0; row < groups.length; row++) {
      const group = groups[row];
      const accumulator = touched[group];
      touched[group] = step(accumulator === undefined ? unpack(cells[group] ?? start) : accumulator, row);
    }
    wiring.checkSilent("before `complete`");
    const after = touched.map((accumulator, group) => (accumulator === undefined ? cells[group] : pack(accumulator)));
    return writeColumn(CODECS.text, after);
  }

  /** @type {(accumulators: Column, groups: Uint32Array, others: Column) => Column} */
  function mergeAll(accumulators, groups, others) {
    const cells = cellsOf(others);
    return fold(accumulators, groups, (own, row) => (cells[row] === null ? own : merge?.(own, unpack(cells[row]))));
  }

  /** @param {Column} accumulators */
  function result(accumulators) {
    const [outlet] = wiring.outlets;
    try {
      cellsOf(accumulators).forEach((cell, group) => {
        wiring.cursor.item = group;
        complete(unpack(cell ?? start));
      });
      const { tuples, parents } = outlet.take();
      return { rows: tuples, groups: parents };
    } finally {
      outlet.truncate(0);
      wiring.cursor.item = NO_ITEM;
    }
  }

  return {
    ...created,
    drive(task) {
      const inputs = new Inputs(description, task);
      /** @type {(accumulators: Column, groups: Uint32Array, tuples: Batch) => Column} */
      const addAll = (accumulators, groups, tuples) => {
        const read = inputs.read(0, tuples);
        return fold(accumulators, groups, (accumulator, row) => add(accumulator, read(row)));
      };
      return { add: addAll, merge: mergeAll, result };
    },
  };
}

/** @param {Column} accumulators */
function cellsOf(accumulators) {
  return Array.from(readColumn(CODECS.text, accumulators, Math.max(0, accumulators.offsets.length - 1)));
}
