// Browses a topology's state, as of its last commit.

import { get, lines, messageOf, statusOf, topologyPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clock, counted } from "../lib/format.js";
import { value } from "../parts/values.js";
import { button, empty, field, form, offer, prose, table } from "../parts/widgets.js";

const MAX_ROWS = 500;

/** @param {StateInfo} state @param {StateRow[]} rows */
function listing(state, rows) {
  /** @typedef {[string, (row: StateRow) => Node, string]} Column */
  /** @type {Column[]} */
  const columns = state.key.map((type, index) => [`Key: ${type}`, (row) => value(row.key[index]), "data"]);
  if (state.sub_key) columns.push([`Sub-key: ${state.sub_key}`, (row) => value(row.sub_key ?? null), "data"]);
  columns.push([`Value: ${state.value}`, (row) => value(row.value), "data wide"]);
  const extent =
    rows.length > MAX_ROWS
      ? `The first ${MAX_ROWS} rows; \`arashi state scan\` gives them all`
      : counted(rows.length, "row");
  return [
    table(rows.slice(0, MAX_ROWS), columns),
    h("p", { class: "note" }, prose(`${extent}. Read at ${clock(Date.now())}.`)),
  ];
}

/** @type {import("./tab.js").Tab} */
export function stateTab({ name, signal }) {
  const [choice, keys, result] = [h("select", { onchange: choose }), h("div", { class: "keys" }), h("div")];
  const lookUp = h("button", { class: "solid" }, "Look up");
  const buttons = [lookUp, button("Scan", () => show(null))];
  const typed = () => [...keys.querySelectorAll("input")].map((input) => input.value);
  const controls = form(
    { class: "controls", hidden: true },
    () => show(typed()),
    field("State", choice),
    keys,
    buttons,
  );
  /** @type {StateInfo[]} */
  let states = [];
  let reading = new AbortController();
  let isListing = false;

  /** @param {string[] | null} key Null for all. */
  async function show(key) {
    reading.abort();
    const mine = AbortSignal.any([signal, (reading = new AbortController()).signal]);
    const state = states[choice.selectedIndex];
    // An empty sub-key asks for the whole map.
    const wanted = key && state.sub_key && !key.at(-1) ? key.slice(0, -1) : key;
    const path = wanted
      ? topologyPath(name, "/state/get", { state: state.name, key: wanted })
      : topologyPath(name, "/state/scan", { state: state.name, limit: MAX_ROWS + 1 });
    /** @type {StateRow[]} */
    let rows = [];
    try {
      for await (const batch of lines(path, mine)) {
        rows = rows.concat(/** @type {StateRow[]} */ (batch));
        if (rows.length > MAX_ROWS) break;
      }
      if (!mine.aborted)
        patch(
          result,
          rows.length ? listing(state, rows) : empty("It is empty", "Values appear here once they are committed."),
        );
    } catch (error) {
      if (!mine.aborted)
        patch(result, empty(statusOf(error) === 404 ? "Not found" : "It cannot be read", messageOf(error)));
    }
  }

  function choose() {
    const { key, sub_key } = states[choice.selectedIndex];
    const input = (/** @type {string} */ placeholder) => h("input", { placeholder, spellcheck: "false" });
    keys.replaceChildren(...key.map((type, index) => field(key.length > 1 ? `Key ${index + 1}` : "Key", input(type))));
    if (sub_key) keys.append(field("Sub-key", input(`${sub_key}, or empty for all`)));
    show(null);
  }

  async function list() {
    ({ states } = await get(topologyPath(name, "/state"), signal));
    if (!states.length) return patch(result, empty("No state", "Nothing in this topology has stored any."));
    offer(
      choice,
      states.map((it) => it.name),
    );
    controls.hidden = false;
    choose();
  }

  return {
    element: h("section", { class: "card" }, controls, result),
    update() {
      if (states.length || isListing) return;
      isListing = true;
      list()
        .catch((error) => patch(result, empty("The state cannot be read", messageOf(error))))
        .finally(() => (isListing = false));
    },
  };
}
