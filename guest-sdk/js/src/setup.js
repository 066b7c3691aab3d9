// Runs an export's `create`, and notes all that it asks for.

import { readConfig } from "./config.js";
import { parseField, parseFields } from "./data/tuples.js";
import { Misuse, list, refuseUnknown, sortOf } from "./errors.js";
import { newHolder } from "./hold.js";
import { isPromise } from "./promises.js";
import { newLookup } from "./state/lookup.js";
import { newMapState } from "./state/map.js";
import { newValueState } from "./state/value.js";
import { Outlet, directStreamOf, streamOf } from "./stream.js";
import { newTimers } from "./timers.js";
import { Wiring } from "./transaction.js";

/** @import { Fields, Holder, Setup, StateOptions, Timers } from "./index.js" */
/** @import { Description } from "./wit.js" */

/** @typedef {{ reads?: Fields, key?: readonly string[], create: (setup: Setup) => any }} Definition */
/** @typedef {{ methods: any, description: Description, wiring: Wiring }} Created */

/**
 * @param {Definition} definition
 * @param {string} config
 * @param {string[]} required The methods that it must have.
 * @param {string[]} optional
 * @returns {Created}
 */
export function create(definition, config, required, optional) {
  const wiring = new Wiring();
  /** @type {Description} */
  const description = { ...describeInput(definition), streams: [], states: [], lookups: [], features: [] };
  let hasReadConfig = false;
  let isOver = false;
  /** @type {Timers | undefined} */
  let timers;
  /** @type {Holder | undefined} */
  let holder;

  /** @type {(name: string, declared: unknown, direct: boolean) => Outlet} */
  function addOutlet(name, declared, direct) {
    checkName(name, 'stream("default", { word: "text" })');
    const fields = parseFields(declared);
    const outlet = new Outlet(description.streams.push({ name, fields, direct }) - 1, fields, wiring.cursor);
    wiring.outlets.push(outlet);
    wiring.journals.push(outlet);
    return outlet;
  }

  /** @type {(name: string, type: string, subKey?: string, options?: StateOptions) => number} */
  function addState(name, type, subKey, options = {}) {
    checkName(name, 'value("count", "int")');
    return description.states.push({ name, type, subKey, ...describeOptions(options) }) - 1;
  }

  /** @type {Record<keyof Setup, (...parameters: any[]) => unknown>} */
  const declarations = {
    config(keys, defaults = {}) {
      hasReadConfig = true;
      return readConfig(config, keys, defaults);
    },
    stream: (name, fields) => streamOf(addOutlet(name, fields, false)),
    directStream: (name, fields) => directStreamOf(addOutlet(name, fields, true)),
    value: (name, type, options) => newValueState(wiring, addState(name, type, undefined, options), name, type),
    map: (name, key, type, options) => newMapState(wiring, addState(name, type, key, options), name, key, type),
    lookup(state, key, type) {
      checkName(state, 'lookup("count/total", "text", "int")');
      const fields = [key].flat().map((spelled) => parseField("key", spelled));
      const index = description.lookups.push({ state, key: fields.map((field) => field.type), type }) - 1;
      return newLookup(index, state, fields, Array.isArray(key), type);
    },
    timers: () => (timers ??= newTimers(wiring)),
    holder: () => (holder ??= newHolder(wiring)),
  };

  const guarded = Object.entries(declarations).map(([name, declare]) => [
    name,
    (/** @type {unknown[]} */ ...parameters) => {
      if (isOver) throw new Misuse(`\`setup.${name}\` works only during \`create\``);
      return declare(...parameters);
    },
  ]);
  const methods = definition.create(Object.fromEntries(guarded));
  isOver = true;

  checkMethods(methods, required, optional);
  if (!hasReadConfig) readConfig(config, {}, {});
  wiring.checkSilent("in `create`");
  if (timers) description.features.push("timers");
  if (holder) description.features.push("holds");
  return { methods, description, wiring };
}

/** @param {Definition} definition */
function describeInput({ reads: declared, key }) {
  const reads = declared === undefined ? undefined : parseFields(declared);
  if (key === undefined) return { reads };
  const names = reads?.map((field) => field.name) ?? [];
  if (!Array.isArray(key) || !key.every((name) => names.includes(name))) {
    throw new Misuse(`\`key\` must be a list of fields in \`reads\`, which has ${list(names) || "none"}`);
  }
  return { reads, key: key.map((name) => names.indexOf(name)) };
}

/** @param {StateOptions} options */
function describeOptions(options) {
  refuseUnknown(options, ["version", "expiresAfterMs"], "a state's options");
  const { version = 1, expiresAfterMs } = options;
  if (typeof version !== "number" || version !== version >>> 0) throw new Misuse("`version` must be a whole number");
  if (expiresAfterMs === undefined) return { version };
  if (typeof expiresAfterMs !== "number" || !(expiresAfterMs > 0 && expiresAfterMs <= Number.MAX_SAFE_INTEGER)) {
    throw new Misuse("`expiresAfterMs` must be a number above 0");
  }
  return { version, expiryMs: BigInt(Math.ceil(expiresAfterMs)) };
}

/**
 * @param {unknown} name
 * @param {string} example
 */
function checkName(name, example) {
  if (typeof name !== "string") throw new Misuse(`a name comes first, as in \`setup.${example}\``);
}

/**
 * @param {any} methods
 * @param {string[]} required
 * @param {string[]} optional
 */
function checkMethods(methods, required, optional) {
  if (isPromise(methods)) throw new Misuse("`create` cannot be async; leave slow work for `open`");
  if (required.some((name) => typeof methods?.[name] !== "function")) {
    throw new Misuse(
      `\`create\` must return an object with ${list(required)}, but returned ${sortOf(methods)} without`,
    );
  }
  // An instance of a class has its own fields too.
  if (methods.constructor === Object) refuseUnknown(methods, [...required, ...optional], "this export's methods");
}
