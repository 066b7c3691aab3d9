// One topology: its status and findings, above one of its tabs. This polls, and the tab is told what it finds.

import { get, messageOf, statusOf, topologyPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { placed } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { onRoute, outlet, route, topologyLink } from "../lib/route.js";
import { session } from "../lib/session.js";
import { reportConnection } from "../parts/messages.js";
import { empty, heading, phaseBadge } from "../parts/widgets.js";
import { actions } from "../topology/actions.js";
import { deadLettersTab } from "../topology/dead-letters.js";
import { findings } from "../topology/findings.js";
import { logsTab } from "../topology/logs.js";
import { overviewTab } from "../topology/overview.js";
import { queriesTab } from "../topology/queries.js";
import { revisionsTab } from "../topology/revisions.js";
import { stateTab } from "../topology/state.js";
import { tapTab } from "../topology/tap.js";

/** @import { Snapshot, Tab } from "../topology/tab.js" */

/** @type {[id: string, title: string, Tab][]} */
const TABS = [
  ["", "Overview", overviewTab],
  ["logs", "Logs", logsTab],
  ["tap", "Tap", tapTab],
  ["dead-letters", "Dead letters", deadLettersTab],
  ["state", "State", stateTab],
  ["queries", "Queries", queriesTab],
  ["revisions", "Revisions", revisionsTab],
];

/** @param {string} name @param {AbortSignal} lifetime */
export function topologyPage(name, lifetime) {
  const tabs = TABS.filter(([id]) => id !== "revisions" || !session.isRun);
  const [summary, buttons] = [h("span", { class: "summary" }), h("div", { class: "buttons" })];
  const [found, nav] = [h("div", { class: "findings" }), h("nav", { class: "tabs", "aria-label": "Views" })];
  const body = h("div");
  const show = outlet(body, lifetime);
  /** @type {Snapshot | undefined} */
  let latest;
  /** @type {((snapshot: Snapshot) => void) | undefined} */
  let updateTab;

  function render() {
    if (!latest) return;
    const [snapshot, { status }] = [latest, latest];
    const [current, , tab] = tabs.find(([id]) => id === route().tab) ?? tabs[0];
    const { revision, guarantee, tasks, nodes } = status;
    const about = [!session.isRun && `revision ${revision}`, guarantee, placed(tasks, nodes)];
    patch(summary, phaseBadge(status.status), h("span", { class: "muted" }, about.filter(Boolean).join(" · ")));
    patch(buttons, session.may("deploy") && actions(status, refresh));
    patch(found, findings(snapshot));
    const links = tabs.map(([id, title]) => {
      return h(
        "a",
        { href: topologyLink(name, id, route().component), "aria-current": id === current && "page" },
        title,
      );
    });
    patch(nav, links);
    show(current, (signal) => {
      const view = tab({ name, signal, refresh });
      updateTab = view.update;
      return view.element;
    });
    updateTab?.(snapshot);
  }

  /** @param {AbortSignal} signal */
  async function update(signal) {
    const { tab, component } = route();
    const [status, metrics] = await Promise.all([
      get(topologyPath(name), signal),
      get(topologyPath(name, "/metrics", { component: tab ? "" : component }), signal),
    ]);
    latest = { status, metrics };
    render();
  }

  const refresh = poll(lifetime, update, (error) => {
    const isGone = statusOf(error) === 404;
    reportConnection(isGone ? null : error);
    if (!isGone) return;
    latest = undefined;
    for (const part of [summary, buttons, found, nav]) patch(part);
    show("gone", () => h("div", { class: "card" }, empty("No such topology", messageOf(error))));
  });
  onRoute(lifetime, () => {
    render();
    if (latest) refresh();
  });
  return h("div", {}, heading(name, summary, buttons), found, nav, body);
}
