// The host's functions. They are out of reach until its first call, since a module's top level runs during the build.

import { Timestamp } from "./data/timestamp.js";
import { Misuse } from "./errors.js";

/** @import { Imports } from "./wit.js" */

/** @type {Imports | undefined} */
let imports;

/** @param {Imports} given */
export function connect(given) {
  imports = given;
}

export function isConnected() {
  return imports !== undefined;
}

export function host() {
  if (imports) return imports;
  throw new Misuse("a module's top level runs when the plugin is built, where there is no host; do this in `open`");
}

export function now() {
  return new Timestamp(host().now());
}
