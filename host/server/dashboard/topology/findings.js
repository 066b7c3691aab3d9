// What is wrong with a topology, in words, the gravest first.

import { h } from "../lib/dom.js";
import { clip, counted, percent, rate, seconds, skew } from "../lib/format.js";
import { topologyLink } from "../lib/route.js";
import { prose } from "../parts/widgets.js";

const MAX_OF_A_KIND = 3;
/** From here on, more tasks would mostly sit idle. */
export const HIGH_SKEW = 1.5;
const OLD_COMMIT_SECONDS = 60;

/** @type {Partial<Record<Phase, string>>} */
const STOPPED = {
  inactive: "It reads nothing until it is activated. Its queries still answer.",
  killed: "It reads nothing and answers no queries. Its state is kept.",
};

/** @param {Component} component */
export const isFailing = ({ activity }) => activity.failed > 0 || activity.given_up > 0;

/** @param {Component} component */
function whySlow({ activity, tasks, skew: unevenness }) {
  const each = activity.execute_seconds ? `, at ${seconds(activity.execute_seconds)} a tuple` : "";
  const advice =
    (unevenness ?? 1) >= HIGH_SKEW
      ? `One task gets ${skew(unevenness)} its share, so look at its grouping.`
      : `It has ${counted(tasks, "task")}.`;
  return `It is busy ${percent(activity.capacity)} of the time${each}. ${advice}`;
}

/** @param {Component} component */
function howItFailed({ activity, totals }) {
  const parts = [
    counted(totals.failed, "failed attempt") + (activity.failed > 0 ? ` (${rate(activity.failed)})` : ""),
    totals.dead_letters > 0 && counted(totals.dead_letters, "dead letter"),
    totals.dropped > 0 && `${counted(totals.dropped, "tuple")} dropped`,
    totals.restarts > 0 && counted(totals.restarts, "restart"),
  ];
  return `${parts.filter(Boolean).join(", ")} in this run.`;
}

/** @param {import("./tab.js").Snapshot} snapshot */
export function findings({ status, metrics }) {
  /** @param {"bad" | "warn" | "info"} tone @param {string} title @param {import("../lib/dom.js").Child[]} rest */
  const finding = (tone, title, ...rest) =>
    h("div", { class: `finding ${tone}`, "data-key": title }, h("strong", {}, prose(title)), " ", ...rest);
  /** @param {string} label @param {string} tab */
  const link = (label, tab, component = "") => h("a", { href: topologyLink(status.name, tab, component) }, label);

  const troubled = metrics.components
    .filter((it) => isFailing(it) || it.totals.dead_letters + it.totals.dropped + it.totals.restarts > 0)
    .sort((a, b) => Number(isFailing(b)) - Number(isFailing(a)));
  const failures = troubled.slice(0, MAX_OF_A_KIND).map((it) => {
    const [tone, verb] = isFailing(it)
      ? /** @type {const} */ (["bad", "is failing"])
      : /** @type {const} */ (["info", "has failed"]);
    const letters = it.totals.dead_letters > 0 && link("Dead letters", "dead-letters");
    return finding(tone, `\`${it.name}\` ${verb}.`, howItFailed(it), letters, link("Logs", "logs", it.name));
  });
  const slow = metrics.components.find(({ name }) => name === metrics.bottleneck);
  const age = metrics.commit_age_seconds;
  const stopped = STOPPED[status.status];
  const halt = "Mend the cause, then run it again: it goes on from its last commit.";
  return [
    status.reason && finding("bad", "Halted.", halt, link("Logs", "logs"), h("pre", {}, status.reason)),
    ...status.waiting.slice(0, MAX_OF_A_KIND).map((what) => finding("warn", "Waiting:", prose(clip(what, 500)))),
    age > OLD_COMMIT_SECONDS && finding("warn", "Commits are late.", `Work has waited ${seconds(age)} for one.`),
    slow && finding("warn", `\`${slow.name}\` is the bottleneck.`, whySlow(slow), link("Tasks", "", slow.name)),
    ...failures,
    troubled.length > MAX_OF_A_KIND && finding("info", `${troubled.length - MAX_OF_A_KIND} more have failed.`),
    stopped && finding("info", `It is ${status.status}.`, stopped),
  ];
}
