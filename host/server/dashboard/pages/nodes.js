// The nodes of a cluster, for the server's admin.

import { get, post } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { session } from "../lib/session.js";
import { ask } from "../parts/dialog.js";
import { attempt, reportConnection } from "../parts/messages.js";
import { badge, button, heading, phaseBadge, table } from "../parts/widgets.js";

/** @param {ClusterNode} node */
function statusBadge({ status }) {
  if (status === "up") return phaseBadge("active", status);
  return badge(status === "down" ? "bad" : "warn", status);
}

/** @param {ClusterNode} node */
const title = ({ name }) => [
  h("span", { class: "name" }, name),
  name === session.identity?.node && h("small", {}, "serves this page"),
];

/** @param {ClusterNode} node @param {() => void} refresh */
function action({ name, status }, refresh) {
  /** @param {string} verb */
  async function act(verb) {
    /** @type {ClusterNode} */
    const node = await post(`v1/nodes/${name}/${verb}`, {}).finally(refresh);
    return `\`${name}\` is ${node.status}.`;
  }
  const drain = () =>
    ask(
      { title: `Drain ${name}?`, verb: "Drain", act: () => act("drain") },
      h("p", {}, "Its topologies move to the other nodes, but for those that are pinned to it. Each pauses briefly."),
    );
  if (status === "down") return false;
  if (status === "up") return button("Drain", drain, { "aria-label": `Drain ${name}` });
  return button("Undrain", () => attempt(() => act("undrain")), { "aria-label": `Undrain ${name}` });
}

/** @param {AbortSignal} lifetime */
export function nodesPage(lifetime) {
  const [list, summary] = [h("section", { class: "card" }), h("span", { class: "muted" })];
  /** @param {AbortSignal} signal */
  async function update(signal) {
    /** @type {{ nodes: ClusterNode[] }} */
    const { nodes } = await get("v1/nodes", signal);
    const byStatus = Map.groupBy(nodes, (it) => it.status);
    patch(summary, [...byStatus].map(([status, all]) => `${all.length} ${status}`).join(" · "));
    const listing = table(
      nodes,
      [
        ["Node", title],
        ["Status", statusBadge],
        ["Topologies", (it) => count(it.topologies), "number"],
        ["Tasks", (it) => count(it.tasks), "number"],
        ["Cores", (it) => count(it.cores), "number"],
        ["Pinned", (it) => it.pinned.join(", ")],
        ["Version", (it) => it.version],
        ["Action", (it) => action(it, refresh)],
      ],
      (it) => it.name,
    );
    patch(list, listing);
  }
  const refresh = poll(lifetime, update, reportConnection);
  return h("div", {}, heading("Nodes", summary), list);
}
