// Runs a query, and shows its rows.

import { messageOf, parseExactly, send } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { counted, seconds } from "../lib/format.js";
import { value } from "./values.js";
import { card, empty, field, form, table } from "./widgets.js";

const MAX_ROWS = 500;

/** @param {Record<string, unknown>[]} rows @param {number} took */
function answer(rows, took) {
  const cut = rows.length > MAX_ROWS ? `; the first ${MAX_ROWS} are shown` : "";
  const shown = table(
    rows.slice(0, MAX_ROWS),
    Object.keys(rows[0] ?? {}).map((name) => [name, (row) => value(row[name]), "data"]),
  );
  return [
    rows.length > 0 && shown,
    h("p", { class: "note" }, `${counted(rows.length, "row")} in ${seconds(took)}${cut}.`),
  ];
}

/** @param {HTMLInputElement | HTMLSelectElement} name By default it is typed, for a token that may not list them. */
export function queryConsole(name = h("input", { required: true, spellcheck: "false" })) {
  const args = h("textarea", { rows: 1, spellcheck: "false" });
  const result = h("div", { "aria-live": "polite" }, empty("No query yet", "Enter runs it. Shift+Enter adds a line."));
  let latest = 0;

  async function run() {
    const [turn, began] = [++latest, performance.now()];
    patch(result, h("p", { class: "note" }, "Running…"));
    try {
      const path = `drpc/${encodeURIComponent(name.value)}?rows=objects`;
      const text = await (await send(path, { method: "POST", body: args.value })).text();
      const took = (performance.now() - began) / 1000;
      if (turn === latest) patch(result, answer(/** @type {Record<string, unknown>[]} */ (parseExactly(text)), took));
    } catch (error) {
      if (turn === latest) patch(result, h("pre", { class: "problem padded" }, messageOf(error)));
    }
  }

  const submit = h("button", { class: "solid" }, "Run");
  const controls = form({ class: "controls" }, run, field("Query", name), field("Arguments", args), submit);
  args.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    controls.requestSubmit();
  };
  return card("Query console", controls, result);
}
