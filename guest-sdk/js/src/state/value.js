// One value for each key. A call brings those of its keys along, so a read is an index into an array.

import { codecOf, readColumn, writeColumn } from "../data/codecs.js";
import { NO_ITEM } from "../transaction.js";

/** @import { Cell } from "../data/codecs.js" */
/** @import { TypeName, ValueState } from "../index.js" */
/** @import { Wiring } from "../transaction.js" */

/**
 * @param {Wiring} wiring
 * @param {number} state
 * @param {string} name
 * @param {string} type
 * @returns {ValueState<TypeName>}
 */
export function newValueState({ cursor, journals }, state, name, type) {
  const owner = `the state \`${name}\``;
  const codec = codecOf(type, owner);
  const { toCell, fromCell } = codec;

  /** @type {ArrayLike<Cell>} */
  let stored = [];
  /** @type {Cell[]} For each of the call's keys, `undefined` until it is written. */
  let written = [];
  // The last item that wrote. It has only one key, so undoing it takes only what that key had before.
  let writer = NO_ITEM;
  /** @type {Cell} */
  let before;

  journals.push({
    begin({ values, distinct }) {
      stored = readColumn(codec, values[state], distinct.rows);
      written = new Array(distinct.rows).fill(undefined);
    },
    undo(item) {
      if (writer === item) written[cursor.key ?? cursor.noKey()] = before;
    },
    end(effects) {
      const keys = [];
      const cells = [];
      for (let key = 0; key < written.length; key++) {
        if (written[key] === undefined) continue;
        keys.push(key);
        cells.push(written[key]);
      }
      if (keys.length > 0)
        effects.values.push({ state, keys: new Uint32Array(keys), values: writeColumn(codec, cells) });
      stored = written = [];
      writer = NO_ITEM;
    },
  });

  /** @param {Cell} cell */
  function write(cell) {
    const key = cursor.key ?? cursor.noKey();
    if (writer !== cursor.item) {
      writer = cursor.item;
      before = written[key];
    }
    written[key] = cell;
  }

  function get() {
    const key = cursor.key ?? cursor.noKey();
    let cell = written[key];
    if (cell === undefined) cell = stored[key];
    return cell === null ? undefined : fromCell(cell);
  }

  return {
    get,
    set: (value) => write(toCell(value, owner)),
    clear: () => write(null),
    take() {
      const value = get();
      if (value !== undefined) write(null);
      return value;
    },
  };
}
