// Builds a plugin: `node build.js TOOLS PLUGIN WORK`, where TOOLS has this folder's packages installed.
//
// It leaves `plugin.wasm` in WORK, and `inputs.json`, which lists the files that were bundled.

import { readFile, readdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { BUNDLE, frames, setOrigins } from "../src/stack.js";
import { Refusal, SDK, bundle } from "./bundle.js";

const [tools, folder, work] = process.argv.slice(2);

try {
  const load = createRequire(join(tools, "package.json"));
  const { code, origins, inputs } = await bundle(folder, load);
  await writeFile(join(work, "inputs.json"), JSON.stringify(inputs));
  await writeFile(join(work, BUNDLE), code);
  setOrigins(origins);
  await writeFile(join(work, "plugin.wasm"), await componentize());
} catch (error) {
  console.error(error instanceof Refusal ? error.message : error);
  process.exitCode = 1;
}

async function componentize() {
  const module = join(tools, "node_modules/@bytecodealliance/componentize-js/src/componentize.js");
  const { componentize } = await import(pathToFileURL(module).href);
  try {
    const { component } = await componentize({
      sourcePath: join(work, BUNDLE),
      sourceName: BUNDLE,
      // With `witPath`, it cannot open the folder on Node 20.
      witWorld: await readWit(),
      worldName: "plugin",
      disableFeatures: ["http", "fetch-event"],
      // Where Wizer keeps the engine's machine code, which takes longer to make than all the rest.
      env: { XDG_CACHE_HOME: join(tools, "cache") },
    });
    return component;
  } catch (error) {
    throw explainTopLevel(error);
  }
}

/** The file that names the package must come first. */
async function readWit() {
  const others = (await readdir(join(SDK, "wit"))).filter((name) => name.endsWith(".wit") && name !== "world.wit");
  const texts = ["world.wit", ...others.sort()].map((name) => readFile(join(SDK, "wit", name), "utf8"));
  return (await Promise.all(texts)).join("\n");
}

/**
 * The engine runs the top level of every module now, and keeps a snapshot of the result.
 * @param {unknown} error
 */
function explainTopLevel(error) {
  const report = /Exception while evaluating top-level script\n(.*)/s.exec(String(error))?.[1];
  if (report === undefined) return error;
  const [thrown, rest = ""] = report.split(/\n(?:Additionally, some promises|Stack:|Error: the `componentize)(.*)/s);
  const place = new RegExp(`^\\S*${BUNDLE}:\\d+:\\d+ `, "gm");
  const stack = frames(rest);
  // A syntax error has a place, and no stack.
  if (stack.length === 0) stack.push(...frames(`@${thrown.match(place)?.[0].trim()}`));
  const lines = ["the plugin threw while its modules were loading", thrown.replace(place, "").trim(), ...stack];
  return new Refusal(lines.join("\n"));
}
