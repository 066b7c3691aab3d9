// From the host's calls to the export that an instance runs.

import { Export } from "./define.js";
import { Fatal, Misuse, toFailure } from "./errors.js";
import { connect } from "./host.js";
import { reportMetrics } from "./metrics.js";
import { settled } from "./promises.js";

/** @import { Failure, Imports, Position, Task } from "./wit.js" */

/**
 * Implements the WIT world. As the bindings expect, a function throws the `err` of its result.
 * @param {Record<string, unknown>} module The author's entry module.
 * @param {Imports} imports
 */
export function implement(module, imports) {
  const exports = findExports(module);
  /** @type {any} */
  let driver;

  /** @type {(name: string, config: string) => ReturnType<Export["start"]>} */
  function start(name, config) {
    const found = exports.get(name);
    if (!found) throw new Fatal(`the plugin has no export called \`${name}\``);
    return found.start(config);
  }

  /**
   * @param {() => any} work
   * @param {Failure["kind"]} kind Of an exception that has none.
   */
  async function answer(work, kind) {
    connect(imports);
    try {
      return await work();
    } catch (thrown) {
      throw toFailure(thrown, kind);
    } finally {
      reportMetrics();
    }
  }

  /** @type {(name: string, task: Task, positions?: Position[]) => Promise<any>} */
  const open = (name, { config, subscribers, ...given }, positions) =>
    answer(async () => {
      // Out of the bindings' realm, whose arrays and objects are not the author's.
      const task = JSON.parse(JSON.stringify(given));
      const { methods, wiring, drive } = start(name, config);
      for (const outlet of wiring.outlets) outlet.connect(subscribers);
      await settled(methods.open?.(task));
      driver = drive(task);
      const partitions = positions && (await driver.claim(positions));
      wiring.checkSilent("in `open`");
      await wiring.conclude();
      return partitions;
    }, "fatal");

  /** @type {(method: string) => (...parameters: any[]) => Promise<any>} */
  const driven =
    (method) =>
    (...parameters) =>
      answer(() => driver[method](...parameters), "invalid");

  return {
    catalog: {
      entries: () => Array.from(exports, ([name, { kind }]) => ({ name, kind })),
      describe: (/** @type {string} */ name, /** @type {string} */ config) =>
        answer(() => start(name, config).description, "fatal").catch((failure) => Promise.reject(failure.message)),
    },
    bolt: { open, execute: driven("execute") },
    spout: { open, next: driven("next"), settle: driven("settle") },
    sink: { open, deliver: driven("deliver") },
    aggregator: { open, add: driven("add"), merge: driven("merge"), result: driven("result") },
  };
}

/** @param {Record<string, unknown>} module */
function findExports(module) {
  /** @type {Map<string, Export>} */
  const exports = new Map();
  for (const [spelled, value] of Object.entries(module)) {
    if (!(value instanceof Export)) continue;
    if (spelled === "default") throw new Misuse("an export needs a name: write `export const NAME =`");
    const name = spelled.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "-").toLowerCase();
    if (exports.has(name)) throw new Misuse(`two exports would both be called \`${name}\``);
    exports.set(name, value);
  }
  if (exports.size > 0) return exports;
  throw new Misuse("the entry module exports no spout, bolt, aggregator or sink; write `export const NAME = bolt(…)`");
}
