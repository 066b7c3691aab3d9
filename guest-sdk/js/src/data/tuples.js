// Tuples into and out of batches.
//
// Every tuple passes through here, and in an interpreter a loop over the fields would cost more than most bolts do.
// So each list of fields gets straight-line code of its own. Names enter that code only as string literals.

import { Misuse, sortOf } from "../errors.js";
import { codecOf, readColumn, same } from "./codecs.js";

/** @import { Field } from "../index.js" */
/** @import { Batch } from "../wit.js" */
/** @import { Cell } from "./codecs.js" */

/** A text field makes this check only when its own has failed. */
const IS_OBJECT = 'if (typeof tuple !== "object" || tuple === null) refuse(tuple);';

/** @typedef {(row: number) => any} ReadRow */

/**
 * @param {unknown} declared Such as `{ word: "text", count: "int?" }`.
 * @returns {Field[]}
 */
export function parseFields(declared) {
  if (typeof declared !== "object" || declared === null || Array.isArray(declared)) {
    throw new Misuse(`fields are declared as in \`{ word: "text" }\`, and this is ${sortOf(declared)}`);
  }
  return Object.entries(declared).map(([name, type]) => parseField(name, type));
}

/**
 * @param {string} name
 * @param {string} spelled
 * @returns {Field}
 */
export function parseField(name, spelled) {
  const type = String(spelled).replace(/\?$/, "");
  const field = { name, type, nullable: type !== spelled };
  codecOfField(field);
  return field;
}

/** @param {Field} field */
export function codecOfField(field) {
  return codecOf(field.type, ownerOf(field));
}

/** @param {Field} field */
function ownerOf(field) {
  return `the field \`${field.name}\``;
}

/**
 * @param {readonly Field[]} fields
 * @returns {(batch: Batch) => ReadRow}
 */
export function compileReader(fields) {
  const codecs = fields.map(codecOfField);
  const properties = fields.map(({ name }, n) => {
    const cell = `cells${n}[row]`;
    const value = codecs[n].fromCell === same ? cell : `${cell} === null ? null : from${n}(${cell})`;
    // Written plainly, this name would set the prototype.
    return `${name === "__proto__" ? '["__proto__"]' : JSON.stringify(name)}: ${value}`;
  });
  const parameters = fields.flatMap((_, n) => [`cells${n}`, `from${n}`]);
  const bind = new Function(...parameters, `return (row) => ({ ${properties.join(", ")} });`);
  return ({ columns, rows }) =>
    bind(...codecs.flatMap((codec, n) => [readColumn(codec, columns[n], rows), codec.fromCell]));
}

/**
 * Makes a stream's `emit`. It checks every field before it adds any, so a refused tuple leaves nothing behind.
 * @param {Field[]} fields
 * @param {Cell[][]} columns
 * @param {number[]} parents
 * @param {{ item: number, budget: number }} cursor
 * @returns {(tuple: unknown) => void}
 */
export function compileWriter(fields, columns, parents, cursor) {
  const codecs = fields.map(codecOfField);
  const checks = fields.map((field, n) => {
    const cell = `cell${n}`;
    const convert = `${cell} = to${n}(${cell}, ${JSON.stringify(ownerOf(field))});`;
    const check = field.type === "text" ? `if (typeof ${cell} !== "string") { ${IS_OBJECT} ${convert} }` : convert;
    const orNull = field.nullable ? `if (${cell} == null) ${cell} = null; else` : "";
    return `var ${cell} = tuple[${JSON.stringify(field.name)}]; ${orNull} ${check}`;
  });
  const lengths = fields.flatMap(({ nullable }, n) =>
    codecs[n].varies ? [nullable ? `(cell${n}?.length ?? 0)` : `cell${n}.length`] : [],
  );
  const code = `return function emit(tuple) {
    ${fields[0]?.type === "text" && !fields[0].nullable ? "" : IS_OBJECT}
    ${checks.join("\n")}
    ${fields.map((_, n) => `cells${n}.push(cell${n});`).join("\n")}
    parents.push(cursor.item);
    cursor.budget -= ${[4 + 8 * fields.length, ...lengths].join(" + ")};
  };`;
  const refuse = (/** @type {unknown} */ tuple) => {
    const names = fields.map((field) => field.name).join(", ");
    throw new TypeError(`a tuple is an object such as { ${names} }, but this is ${sortOf(tuple)}`);
  };
  const bind = new Function("parents", "cursor", "refuse", ...fields.flatMap((_, n) => [`cells${n}`, `to${n}`]), code);
  return bind(parents, cursor, refuse, ...codecs.flatMap((codec, n) => [columns[n], codec.toCell]));
}
