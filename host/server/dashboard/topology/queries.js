import { h, patch } from "../lib/dom.js";
import { count, rate } from "../lib/format.js";
import { queryConsole } from "../parts/query-console.js";
import { empty, offer, table } from "../parts/widgets.js";
import { latency } from "./component.js";

/** @param {QueryMetrics[]} queries */
const traffic = (queries) =>
  table(queries, [
    ["Query", (it) => it.name],
    ["Rate", (it) => rate(it.rate), "number"],
    ["Latency", (it) => latency(it.latency) || "–", "number"],
    ["Requests", (it) => count(it.requests), "number"],
    ["Failed", (it) => count(it.failed), "number"],
  ]);

/** @type {import("./tab.js").Tab} */
export function queriesTab() {
  const choice = h("select");
  const [asking, list] = [queryConsole(choice), h("section", { class: "card" })];
  return {
    element: h("div", {}, asking, list),
    update({ status, metrics }) {
      offer(choice, status.queries);
      asking.hidden = !status.queries.length;
      const advice = "Those under `queries:` in the topology's file can be run here.";
      patch(list, asking.hidden ? empty("No queries", advice) : traffic(metrics.queries));
    },
  };
}
