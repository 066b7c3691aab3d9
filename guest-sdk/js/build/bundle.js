// Bundles a plugin's sources, its dependencies and the SDK into one module.

import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** @import { Origins } from "../src/stack.js" */

export const SDK = realpathSync(fileURLToPath(new URL("..", import.meta.url)));
const ENTRIES = ["src/index.ts", "src/index.js", "index.ts", "index.js"];
const ORIGINS_MARK = "ARASHI_ORIGINS_GO_HERE";

/** The author's mistake, which needs no stack of ours. */
export class Refusal extends Error {}

/**
 * @param {string} folder
 * @param {(name: string) => any} load Loads the build tools.
 */
export async function bundle(folder, load) {
  const esbuild = load("esbuild");
  const options = {
    stdin: { contents: glue(findEntry(folder)), resolveDir: folder },
    absWorkingDir: folder,
    outfile: join(folder, "bundle.js"),
    write: false,
    bundle: true,
    format: "esm",
    platform: "browser",
    conditions: ["worker", "module"],
    define: { "process.env.NODE_ENV": '"production"' },
    target: "es2024",
    external: ["arashi:plugin/*"],
    sourcemap: "external",
    sourcesContent: false,
    metafile: true,
    logLevel: "silent",
    plugins: [{ name: "arashi", setup: addHooks }],
  };
  const built = await esbuild.build(options).catch(async (/** @type {any} */ error) => {
    if (!error.errors) throw error;
    throw new Refusal(
      (await esbuild.formatMessages(error.errors.slice(0, 10).map(reword), { kind: "error" })).join("").trim(),
    );
  });
  const [map, code] = [".map", ".js"].map(
    (ending) => built.outputFiles.find((/** @type {{ path: string }} */ file) => file.path.endsWith(ending)).text,
  );
  const origins = toOrigins(folder, JSON.parse(map), load("@jridgewell/sourcemap-codec").decode);
  const inputs = Object.keys(built.metafile.inputs).map((name) => resolve(folder, name));
  // Neither change adds a line, so the origins stay true.
  const complete = spellOutProperties(code, load).replace(ORIGINS_MARK, () => JSON.stringify(origins));
  return { code: complete, origins, inputs: inputs.filter(existsSync) };
}

/**
 * The engine lacks the tables behind `\p{L}`, so a literal that has such a class must list its characters.
 * @param {string} code
 * @param {(name: string) => any} load
 */
function spellOutProperties(code, load) {
  const PROPERTY = /\\[pP]\{/;
  if (!PROPERTY.test(code)) return code;
  let [spelled, copied] = ["", 0];
  /** @param {{ start: number, end: number, value?: { pattern?: string, flags: string } }} token */
  function onToken({ start, end, value }) {
    if (!value?.pattern || !PROPERTY.test(value.pattern) || !/[uv]/.test(value.flags)) return;
    const options = { unicodePropertyEscapes: "transform", unicodeSetsFlag: "transform" };
    const pattern = load("regexpu-core")(value.pattern, value.flags, options);
    spelled += `${code.slice(copied, start)}/${pattern}/${value.flags.replace("v", "u")}`;
    copied = end;
  }
  load("acorn").parse(code, { ecmaVersion: "latest", sourceType: "module", onToken });
  return spelled + code.slice(copied);
}

/** @param {string} folder */
function findEntry(folder) {
  const manifest = join(folder, "package.json");
  let main;
  try {
    ({ main } = JSON.parse(readFileSync(manifest, "utf8").replace(/^\ufeff/, "")));
  } catch (error) {
    throw new Refusal(`cannot read ${manifest}: ${/** @type {Error} */ (error).message}`);
  }
  const candidates = main === undefined ? ENTRIES : [String(main)];
  const entry = candidates.map((name) => resolve(folder, name)).find(existsSync);
  if (entry) return entry;
  throw new Refusal(`${folder} has no ${candidates.join(" or ")}; name the entry module as "main" in package.json`);
}

/**
 * The module that joins the author's exports to the WIT world.
 * @param {string} entry
 */
function glue(entry) {
  const own = (/** @type {string} */ name) => JSON.stringify(join(SDK, "src", name));
  return `
    import { log, now, monotonicNs } from "arashi:plugin/host@1.0.0";
    import { getEntries, scanEntries, lookup } from "arashi:plugin/state@1.0.0";
    import { send } from "arashi:plugin/http@1.0.0";
    import { add, set, observe } from "arashi:plugin/metrics@1.0.0";
    import ${own("web/globals.js")};
    import { setOrigins } from ${own("stack.js")};
    import { implement } from ${own("plugin.js")};
    import * as module from ${JSON.stringify(entry)};

    setOrigins(${ORIGINS_MARK});
    const imports = { log, now, monotonicNs, getEntries, scanEntries, lookup, send, add, set, observe };
    export const { catalog, bolt, spout, sink, aggregator } = implement(module, imports);
  `;
}

/** @param {any} build */
function addHooks(build) {
  // The name is never looked for in node_modules: a package of that name on a registry is somebody else's.
  build.onResolve({ filter: /^arashi$/ }, () => ({ path: join(SDK, "src/index.js") }));

  // esbuild would change the strings of such a file without a word.
  build.onLoad({ filter: /\.([cm]?[jt]sx?|json|txt)$/ }, (/** @type {{ path: string }} */ { path }) => {
    if (path.includes(`${sep}node_modules${sep}`)) return undefined;
    const bytes = readFileSync(path);
    if (isUtf8(bytes) && !bytes.subarray(0, 2).includes(0)) return undefined;
    return { errors: [{ text: `${path} is not in UTF-8; save it in that encoding` }] };
  });
}

/**
 * esbuild's advice on a missing module is about its own options, which the author does not have.
 * @param {{ text: string, location?: { file: string } }} message
 */
function reword(message) {
  const name = /^Could not resolve "([^./].*)"$/.exec(message.text)?.[1];
  // A place in the glue would only mislead.
  if (message.location?.file === "<stdin>") return { ...message, location: null, pluginName: "" };
  if (name === undefined) return message;
  const dependency = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(message.location?.file ?? "")?.[1];
  const who = dependency ? `the package \`${dependency}\`` : "this file";
  const text = isBuiltin(name)
    ? `${who} needs Node's \`${name}\`, and a plugin does not run in Node; use code that works in a browser`
    : `${who} imports \`${name}\`, which is not installed; add it to "dependencies" in package.json`;
  return { ...message, text, notes: [] };
}

/**
 * @param {string} folder
 * @param {{ sources: string[], mappings: string }} map
 * @param {(mappings: string) => number[][][]} decode
 * @returns {Origins}
 */
function toOrigins(folder, map, decode) {
  const paths = map.sources.map((source) => resolve(folder, decodeURIComponent(source)));
  const isShown = paths.map((path) => existsSync(path) && !path.startsWith(join(SDK, "src") + sep));
  const lines = decode(map.mappings).map((segments) =>
    segments
      .filter(([, file]) => isShown[file])
      .filter(([, file, line], n, all) => n === 0 || all[n - 1][1] !== file || all[n - 1][2] !== line)
      .map(([column, file, line]) => [column, file, line + 1])
      .join(),
  );
  return { files: paths.map((path, n) => (isShown[n] ? relative(folder, path) : "")), lines };
}
