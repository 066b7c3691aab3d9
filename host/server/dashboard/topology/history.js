// Charts of the last hour: the server's points, and then those that this page has seen since.

import { messageOf, read, topologyPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { chart } from "../parts/chart.js";

const RELOAD_SECONDS = 60;
/** Points that are further apart are not joined. */
const GAP_SECONDS = 35;
const MAX_LIVE_POINTS = 100;

/** @param {string} topology @param {string} component Empty for the whole topology. @param {AbortSignal} signal */
export function history(topology, component, signal) {
  /** @type {[string, format.Format, ...import("../parts/chart.js").Series[]][]} */
  const kinds = [
    component
      ? ["Throughput", format.rate, ["executed", "executed", "blue"], ["emitted", "emitted", "teal"]]
      : ["Throughput", format.rate, ["in", "emitted", "blue"], ["out", "executed", "teal"]],
    ["Latency", format.seconds, ["complete", "complete_seconds", "blue"], ["execute", "execute_seconds", "teal"]],
    ["Capacity", format.percent, ["busy", "capacity", "amber"], ["blocked", "blocked", "blue"]],
    ["Failures", format.rate, ["failed", "failed", "red"], ["given up", "given_up", "amber"]],
    ["Queues", format.bytes, ["queued", "queue_bytes", "blue"]],
    ["CPU", format.cores, ["cores", "cpu_cores", "teal"]],
    ["Lag in records", format.amount, ["unread", "lag_records", "amber"]],
    ["Lag in bytes", format.bytes, ["unread", "lag_bytes", "amber"]],
  ];
  const charts = kinds.map(([title, spell, ...series]) => chart(title, series, spell, signal));
  const problem = h("p", { class: "problem" });
  let [stored, live] = /** @type {Point[][]} */ ([[], []]);
  let loadedAt = -Infinity;
  /** The server's clock, less this machine's. */
  let offset = 0;

  function draw() {
    const end = stored.at(-1)?.at ?? 0;
    const points = [...stored, ...live.map((it) => ({ ...it, at: it.at + offset })).filter(({ at }) => at > end)];
    const broken = points.flatMap((point, index) => {
      return index && point.at - points[index - 1].at > GAP_SECONDS ? [{ at: point.at - 1 }, point] : [point];
    });
    for (const { update } of charts) update(broken);
  }

  async function load() {
    const response = await read(topologyPath(topology, "/history", { component }), signal);
    offset = (Date.parse(response.headers.get("date") ?? "") - Date.now()) / 1000 || 0;
    stored = (await response.json()).points;
    patch(problem);
    draw();
  }

  /** @param {Activity} activity */
  function update(activity) {
    const at = Date.now() / 1000;
    live = [...live.filter((it) => it.at < at - 1).slice(1 - MAX_LIVE_POINTS), { ...activity, at }];
    draw();
    if (Math.abs(at - loadedAt) < RELOAD_SECONDS) return;
    loadedAt = at;
    load().catch((error) => patch(problem, `The history is out of date. ${messageOf(error)}`));
  }

  const title = h("h2", { class: "section" }, "The last hour", component && [" of ", h("code", {}, component)]);
  const grid = h(
    "div",
    { class: "charts" },
    charts.map(({ element }) => element),
  );
  return { element: h("div", {}, title, problem, grid), update };
}
