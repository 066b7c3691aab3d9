// Sinks.

import { settled } from "../promises.js";
import { create } from "../setup.js";
import { Inputs } from "./inputs.js";

/** @import { Start } from "../define.js" */
/** @import { Batch } from "../wit.js" */

/** @type {Start} */
export function startSink(definition, config) {
  const created = create(definition, config, ["write"], ["open", "flush"]);
  const { methods, description, wiring } = created;

  return {
    ...created,
    drive(task) {
      const inputs = new Inputs(description, task);
      return {
        /**
         * @param {number} index
         * @param {Batch} tuples
         * @param {{ series: string, first: bigint }} id
         */
        async deliver(index, tuples, { series, first }) {
          const [read, input] = [inputs.read(index, tuples), task.inputs[index]];
          wiring.cursor.budget = Infinity;
          const progress = await wiring.eachItem(tuples.rows, undefined, (row) =>
            methods.write(read(row), { series, number: first + BigInt(row), input, task }),
          );
          await settled(methods.flush?.());
          await wiring.conclude();
          return progress;
        },
      };
    },
  };
}
