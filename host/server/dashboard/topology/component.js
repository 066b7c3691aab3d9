// One component in detail: how its tasks share the work, and its totals.

import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { topologyLink } from "../lib/route.js";
import { badge, bar, facts, table } from "../parts/widgets.js";
import { HIGH_SKEW } from "./findings.js";

const MAX_TASKS = 64;

/** @param {Component} component */
function tasks({ kind, by_task }) {
  const all = by_task.map(({ activity }, index) => {
    return { index, activity, rate: kind === "spout" ? activity.emitted : activity.executed };
  });
  const fastest = Math.max(1e-9, ...all.map((it) => it.rate));
  const shown = all.length > MAX_TASKS ? all.sort((a, b) => b.rate - a.rate).slice(0, MAX_TASKS) : all;
  return [
    table(shown, [
      ["Task", (it) => it.index],
      ["Share", (it) => bar(it.rate / fastest, ""), "wide"],
      ["Rate", (it) => format.rate(it.rate), "number"],
      ["Busy", (it) => format.percent(it.activity.capacity), "number"],
    ]),
    all.length > MAX_TASKS && h("p", { class: "note" }, `The ${MAX_TASKS} busiest of ${format.count(all.length)}.`),
  ];
}

/** @param {Latency | null} it */
export const latency = (it) => it !== null && `${format.seconds(it.mean)}, p99 ≤ ${format.seconds(it.p99)}`;

/** @param {Reading} it */
function reading(it) {
  if (!("histogram" in it)) return format.count("counter" in it ? it.counter : it.gauge);
  const { count, sum } = it.histogram;
  return `mean ${format.amount(count ? sum / count : null)} of ${format.count(count)}`;
}

/** @param {Status} status @param {Component} component */
export function componentDetail(status, component) {
  const { name, activity, totals, skew } = component;
  const restart = status.components.find((it) => it.name === name)?.last_restart_reason;
  const close = h("a", { href: topologyLink(status.name), "aria-label": `Close ${name}`, class: "close" }, "✕");
  const skewBadge =
    skew !== null && component.tasks > 1 && badge(skew >= HIGH_SKEW ? "warn" : "info", `skew ${format.skew(skew)}`);
  /** @type {Count[]} */
  const counts = ["executed", "emitted", "acked", "failed", "replayed", "late", "dead_letters", "dropped", "restarts"];
  /** @type {(count: Count) => [string, string | false]} */
  const total = (count) => [count.replace("_", " "), totals[count] > 0 && format.count(totals[count])];
  const own = Object.entries(component.metrics);
  return [
    h("div", { class: "title" }, h("h2", {}, name), skewBadge, close),
    h("div", {}, tasks(component)),
    facts([
      ["execute latency", latency(component.execute_latency)],
      ["complete latency", latency(component.complete_latency)],
      ["blocked", format.percent(activity.blocked)],
      ["lag", format.lag(activity) !== "–" && format.lag(activity)],
      ["watermark", component.watermark !== null && format.date(component.watermark)],
      ["queued", format.bytes(activity.queue_bytes)],
      ["state in memory", component.state_bytes > 0 && format.bytes(component.state_bytes)],
      ["plugin memory", component.plugin_bytes > 0 && format.bytes(component.plugin_bytes)],
      ...counts.map(total),
    ]),
    own.length > 0 && h("div", {}, h("h3", {}, "Its own metrics"), facts(own.map(([name, it]) => [name, reading(it)]))),
    restart && h("details", {}, h("summary", {}, "Why it last restarted"), h("pre", {}, restart)),
    h("p", { class: "note links", "data-key": "links" }, [
      h("a", { href: topologyLink(status.name, "logs", name) }, "Logs"),
      component.kind !== "sink" && h("a", { href: topologyLink(status.name, "tap", name) }, "Tap"),
    ]),
  ];
}
