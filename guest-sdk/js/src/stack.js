// Shows an exception with the author's files and lines, in place of the bundle's.

/**
 * What the build keeps of the source map. Each line of the bundle has, for each stretch of it, three numbers: its
 * first column, its index in `files`, and its line there. The SDK's own code has no stretches.
 * @typedef {{ files: string[], lines: string[] }} Origins
 */

export const BUNDLE = "arashi-bundle.js";
const MAX_FRAMES = 12;
const MAX_CAUSES = 4;
/** The message must not crowd out the frames that follow it. */
const MAX_HEADING_LENGTH = 2000;

/** @type {Origins} */
let origins = { files: [], lines: [] };

/** @param {Origins} given */
export function setOrigins(given) {
  origins = given;
}

/**
 * @param {unknown} thrown
 * @returns {string}
 */
export function explain(thrown, causes = MAX_CAUSES) {
  if (!(thrown instanceof Error)) return `the plugin threw ${show(thrown)}`;
  const lines = [`${thrown.name}: ${thrown.message}`.slice(0, MAX_HEADING_LENGTH), ...frames(String(thrown.stack))];
  if (thrown.cause !== undefined && causes > 0) lines.push(`caused by ${explain(thrown.cause, causes - 1)}`);
  return lines.join("\n");
}

/** @param {unknown} thrown */
function show(thrown) {
  try {
    return JSON.stringify(thrown) ?? String(thrown);
  } catch {
    return `a value of the type ${typeof thrown}`;
  }
}

/** @param {string} stack In SpiderMonkey's form: `NAME@FILE:LINE:COLUMN` on each line. */
export function frames(stack) {
  const shown = [];
  for (const frame of stack.split("\n")) {
    const [, name, file, line, column] = /^\s*([^@]*)@(.*):(\d+):(\d+)$/.exec(frame) ?? [];
    const place = file?.endsWith(BUNDLE) && locate(Number(line), Number(column));
    if (!place) continue;
    // The engine names a function by the path to it, as in `async*create/execute/<`.
    const own = /[^*/<.\]]+$/.exec(name)?.[0];
    if (shown.push(own ? `    at ${own} (${place})` : `    at ${place}`) === MAX_FRAMES) break;
  }
  return shown;
}

/**
 * @param {number} line From 1.
 * @param {number} column From 1.
 */
function locate(line, column) {
  if (!origins.lines[line - 1]) return undefined;
  const stretches = origins.lines[line - 1].split(",").map(Number);
  let at = 0;
  while (stretches[at + 3] < column) at += 3;
  return `${origins.files[stretches[at + 1]]}:${stretches[at + 2]}`;
}
