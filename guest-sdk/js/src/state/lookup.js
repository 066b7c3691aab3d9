// Reading another component's state.

import { codecOf, readColumn, writeColumn } from "../data/codecs.js";
import { codecOfField } from "../data/tuples.js";
import { host } from "../host.js";

/** @import { Field, Lookup, TypeName } from "../index.js" */

/**
 * @param {number} index
 * @param {string} state
 * @param {Field[]} fields
 * @param {boolean} isList Whether a key is given as a list of its fields.
 * @param {string} type
 * @returns {Lookup<any, TypeName>}
 */
export function newLookup(index, state, fields, isList, type) {
  const owner = `the key of the state \`${state}\``;
  const codec = codecOf(type, `the state \`${state}\``);

  /** @param {Iterable<unknown>} given */
  function getMany(given) {
    const keys = Array.from(given, (key) => {
      if (!isList) return [key];
      if (Array.isArray(key) && key.length === fields.length) return key;
      throw new TypeError(`${owner} takes a list of ${fields.length} values`);
    });
    const columns = fields.map((field, n) => {
      const keyCodec = codecOfField(field);
      const cells = keys.map((key) =>
        field.nullable && (key[n] ?? null) === null ? null : keyCodec.toCell(key[n], owner),
      );
      return writeColumn(keyCodec, cells);
    });
    const found = readColumn(codec, host().lookup(index, { rows: keys.length, columns }), keys.length);
    return Array.from(found, (cell) => (cell === null ? undefined : codec.fromCell(cell)));
  }

  return { get: (key) => getMany([key])[0], getMany };
}
