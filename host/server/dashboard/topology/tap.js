// A live sample of what a component emits.

import { topologyPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { route, topologyLink } from "../lib/route.js";
import { feed } from "../parts/feed.js";
import { tuple } from "../parts/values.js";
import { field, offer } from "../parts/widgets.js";

/** @param {TapRow} row */
const line = ({ task, stream, values }) =>
  h("div", { class: "line" }, [
    h("time", {}, clock(Date.now())),
    h("span", { class: "source" }, `task ${task} · ${stream}`),
    h("span", { class: "message" }, tuple(values)),
  ]);

/** @type {import("./tab.js").Tab} */
export function tapTab({ name, signal }) {
  let chosen = "";
  const component = h("select", { onchange: () => location.replace(topologyLink(name, "tap", component.value)) });
  const stream = h("select", { onchange: () => tap.restart() });
  const rate = offer(h("select", { onchange: () => tap.restart() }), ["2", "10", "50"]);
  rate.value = "10";
  const tap = feed(signal, {
    label: "Tuples",
    quiet: "No tuples yet. They appear as the component emits them.",
    repeats: false,
    path: () => chosen && topologyPath(name, "/tap", { component: chosen, stream: stream.value, rate: rate.value }),
    line,
  });
  const controls = [field("Component", component), field("Stream", stream), field("Rows a second", rate)];
  return {
    element: h(
      "section",
      { class: "card" },
      h("div", { class: "controls" }, controls, field("Search", tap.search), tap.pause),
      tap.content,
    ),
    update({ metrics }) {
      const names = metrics.components.filter((it) => it.kind !== "sink").map((it) => it.name);
      const wanted = names.find((it) => it === route().component) ?? names[0] ?? "";
      offer(component, names);
      offer(stream, [...new Set(metrics.edges.filter((it) => it.from === wanted).map((it) => it.stream))], "all");
      if (wanted === chosen) return;
      component.value = chosen = wanted;
      stream.value = "";
      tap.restart();
    },
  };
}
