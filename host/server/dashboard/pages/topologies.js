// Every topology of the tenant, and what is wrong with each.

import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { topologyLink } from "../lib/route.js";
import { reportConnection } from "../parts/messages.js";
import { badge, empty, gauge, heading, phaseBadge, prose, table } from "../parts/widgets.js";

/** @param {Overview} topology */
function troubles({ reason, waiting, bottleneck, activity }) {
  const why = reason ?? waiting[0];
  const failures = Math.max(activity.failed, activity.given_up);
  const found = [
    failures > 0 && badge("bad", `✕ failing ${format.rate(failures)}`),
    bottleneck && badge("warn", `▲ bottleneck: ${bottleneck}`),
    why && h("span", { class: "problem" }, prose(format.clip(why.split("\n")[0], 100))),
  ];
  return h("div", { class: "troubles" }, found);
}

/** @param {Overview} topology */
const title = ({ name, revision, tasks, nodes }) => [
  h("a", { href: topologyLink(name), class: "name" }, name),
  h("small", {}, `revision ${revision} · ${format.placed(tasks, nodes)}`),
];

/** @param {Overview[]} topologies */
const listing = (topologies) =>
  table(
    topologies,
    [
      ["Topology", title],
      ["Status", (it) => phaseBadge(it.status)],
      ["Needs attention", troubles],
      ["In", (it) => format.rate(it.activity.emitted), "number"],
      ["Out", (it) => format.rate(it.activity.executed), "number"],
      ["Latency", (it) => format.seconds(it.activity.complete_seconds), "number"],
      ["Lag", (it) => format.lag(it.activity), "number"],
      ["Capacity", (it) => gauge(it.activity.capacity), "number"],
    ],
    (it) => it.name,
  );

/** @param {AbortSignal} lifetime */
export function topologiesPage(lifetime) {
  const list = h("section", { class: "card topologies" });
  const summary = h("span", { class: "muted" });
  /** @param {AbortSignal} signal */
  async function update(signal) {
    /** @type {{ topologies: Overview[] }} */
    const { topologies } = await get("v1/overview", signal);
    const byStatus = Map.groupBy(topologies, (it) => it.status);
    patch(summary, [...byStatus].map(([status, all]) => `${all.length} ${status}`).join(" · "));
    const advice = "Make one with `arashi new`, and send it here with `arashi deploy topology.yaml`.";
    patch(list, topologies.length ? listing(topologies) : empty("No topologies yet", advice));
  }
  poll(lifetime, update, reportConnection);
  return h("div", {}, heading("Topologies", summary), list);
}
