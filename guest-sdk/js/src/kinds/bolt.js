// Bolts that take one tuple at a time.

import { readColumn } from "../data/codecs.js";
import { Timestamp } from "../data/timestamp.js";
import { codecOfField } from "../data/tuples.js";
import { Fatal, Misuse, list } from "../errors.js";
import { settled } from "../promises.js";
import { create } from "../setup.js";
import { Context } from "./context.js";
import { Inputs } from "./inputs.js";

/** @import { ReadRow } from "../data/tuples.js" */
/** @import { Start } from "../define.js" */
/** @import { Batch, Field } from "../index.js" */
/** @import { Created } from "../setup.js" */
/** @import * as wit from "../wit.js" */

const OPTIONAL = ["open", "beforeBatch", "timer", "tickKey", "tick", "finishKey", "finish"];

/** @type {Start} */
export function startBolt(definition, config) {
  const created = create(definition, config, ["execute"], OPTIONAL);
  const { methods, description, wiring } = created;
  if (description.features.includes("timers") && !methods.timer) {
    throw new Misuse("a bolt that asks for `timers` needs a `timer` method");
  }
  if (methods.tickKey) description.features.push("tick-keys");
  if (methods.finishKey) description.features.push("finish-keys");

  return {
    ...created,
    drive(task) {
      const inputs = new Inputs(description, task);
      return {
        /** @param {wit.Call} call */
        async execute(call) {
          const context = new Context(inputs, call, wiring.cursor);
          const effects = await wiring.transact(call, () => handle(created, inputs, call, context));
          effects.again = context.wantsAnotherCall && effects.failures.length === 0;
          return effects;
        },
      };
    },
  };
}

/**
 * @param {Created} created
 * @param {Inputs} inputs
 * @param {wit.Call} call
 * @param {Context} context
 */
async function handle({ methods, wiring }, inputs, { event, keys }, context) {
  const indices = keys?.indices;
  switch (event.tag) {
    case "tuples": {
      const { input, batch } = event.val;
      const read = inputs.read(input, batch);
      if (methods.beforeBatch) {
        await settled(methods.beforeBatch(toBatch(inputs.fields(input), batch, read), context));
        wiring.checkSilent("in `beforeBatch`");
      }
      return wiring.eachItem(batch.rows, indices, (row) => methods.execute(read(row), context));
    }
    case "timers":
      return wiring.eachItem(event.val.length, indices, (item) => {
        const { clock, at, tag } = event.val[item];
        return methods.timer({ clock, at: new Timestamp(at), tag }, context);
      });
    case "tick-keys":
      return wiring.eachItem(indices?.length ?? 0, indices, () => methods.tickKey(context));
    case "tick":
      return wiring.eachItem(1, undefined, () => methods.tick?.(context));
    case "finish-keys":
      return wiring.eachItem(indices?.length ?? 0, indices, () => methods.finishKey(context));
    case "finish":
      return wiring.eachItem(1, undefined, () => methods.finish?.(context));
    case "windows":
      throw new Fatal("it was given windows, but is not a `windowBolt`");
  }
}

/**
 * @param {readonly Field[]} fields
 * @param {wit.Batch} batch
 * @param {ReadRow} read
 * @returns {Batch<any>}
 */
function toBatch(fields, { rows, columns }, read) {
  return {
    length: rows,
    get(row) {
      if (Number.isInteger(row) && row >= 0 && row < rows) return read(row);
      throw new RangeError(`the batch has no row ${row}`);
    },
    column(name) {
      const names = fields.map((field) => field.name);
      const index = names.indexOf(String(name));
      if (index < 0) throw new Misuse(`the plugin reads \`${String(name)}\`, but gets ${list(names)}`);
      const codec = codecOfField(fields[index]);
      return Array.from(readColumn(codec, columns[index], rows), (cell) =>
        cell === null ? null : codec.fromCell(cell),
      );
    },
    *[Symbol.iterator]() {
      for (let row = 0; row < rows; row++) yield read(row);
    },
  };
}
