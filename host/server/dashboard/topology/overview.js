// The first tab: figures, the graph, charts and a table of the components.

import { h, patch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { outlet, route, topologyLink } from "../lib/route.js";
import { badge, gauge, table } from "../parts/widgets.js";
import { componentDetail } from "./component.js";
import { isFailing } from "./findings.js";
import { graph, throughput } from "./graph.js";
import { history } from "./history.js";

/** @param {Metrics} metrics */
function figures({ activity, commit_latency, stored_bytes }) {
  return [
    ["In", format.rate(activity.emitted)],
    ["Out", format.rate(activity.executed)],
    ["Latency", format.seconds(activity.complete_seconds)],
    ["Failed", format.rate(activity.failed)],
    ["Lag", format.lag(activity)],
    ["Commit time", format.seconds(commit_latency?.mean)],
    ["Stored", format.bytes(stored_bytes)],
  ].map(([label, figure]) => h("div", {}, h("dt", {}, label), h("dd", {}, figure)));
}

/** @param {string} topology @param {Metrics} metrics */
function componentTable(topology, { components, bottleneck }) {
  /** @param {Component} it */
  const title = (it) => [
    h("a", { href: topologyLink(topology, "", it.name), class: "name" }, it.name),
    it.name === bottleneck && badge("warn", "▲ bottleneck"),
    isFailing(it) && badge("bad", "✕ failing"),
  ];
  return table(
    components,
    [
      ["Component", title, "spaced"],
      ["Tasks", (it) => it.tasks, "number"],
      ["Rate", (it) => format.rate(throughput(it)), "number"],
      ["Capacity", (it) => gauge(it.activity.capacity), "number"],
      ["Blocked", (it) => format.percent(it.activity.blocked), "number"],
      ["Latency", (it) => format.seconds((it.complete_latency ?? it.execute_latency)?.mean), "number"],
      ["Skew", (it) => format.skew(it.tasks > 1 ? it.skew : null), "number"],
      ["Executed", (it) => format.count(it.totals.executed), "number"],
      ["Emitted", (it) => format.count(it.totals.emitted), "number"],
      ["Failed", (it) => format.count(it.totals.failed), "number"],
      ["Dead letters", (it) => format.count(it.totals.dead_letters), "number"],
    ],
    (it) => it.name,
  );
}

/** @type {import("./tab.js").Tab} */
export function overviewTab({ name, signal }) {
  const [tiles, picture] = [h("dl", { class: "card figures" }), graph(name)];
  const detail = h("aside", { class: "card detail", "aria-label": "Component" });
  const [charts, list] = [h("div"), h("section", { class: "card" })];
  const showCharts = outlet(charts, signal);
  /** @type {ReturnType<typeof history>} */
  let hour;
  /** @type {string | undefined} */
  let chosenBefore;

  const stage = h("div", { class: "stage" }, picture.element, detail);
  return {
    element: h("div", {}, tiles, stage, charts, h("h2", { class: "section" }, "Components"), list),
    update({ status, metrics }) {
      const component = metrics.components.find((it) => it.name === route().component);
      const chosen = component?.name ?? "";
      detail.hidden = !component;
      patch(tiles, figures(metrics));
      patch(detail, component && componentDetail(status, component));
      // After the detail, which takes some of its room.
      picture.update({ status, metrics }, chosen);
      patch(list, componentTable(name, metrics));
      showCharts(chosen, (signal) => (hour = history(name, chosen, signal)).element);
      hour.update((component ?? metrics).activity);
      if (chosen && chosenBefore !== undefined && chosen !== chosenBefore) detail.scrollIntoView({ block: "nearest" });
      chosenBefore = chosen;
    },
  };
}
