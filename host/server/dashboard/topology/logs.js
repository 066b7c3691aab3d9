import { topologyPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { route, topologyLink } from "../lib/route.js";
import { feed, MAX_LINES } from "../parts/feed.js";
import { field, offer } from "../parts/widgets.js";

/** The component that the server's own lines go by. */
const SERVER = "arashi";

/** @param {LogLine} line */
const line = ({ time, level, component, task, message }) =>
  h("div", { class: `line ${level}` }, [
    h("time", { datetime: time, title: time }, clock(time)),
    h("span", { class: "level" }, level),
    h("span", { class: "source" }, component === SERVER ? component : `${component}[${task}]`),
    h("span", { class: "message" }, message),
  ]);

/** @type {import("./tab.js").Tab} */
export function logsTab({ name, signal }) {
  let chosen = route().component;
  const component = h("select", { onchange: () => location.replace(topologyLink(name, "logs", component.value)) });
  const level = offer(h("select", { onchange: () => log.restart() }), ["info", "warn", "error"], "any");
  const log = feed(signal, {
    label: "Log",
    quiet: "Nothing has been logged that matches.",
    repeats: true,
    path: () =>
      topologyPath(name, "/logs", { follow: "true", limit: MAX_LINES, component: chosen, level: level.value }),
    line,
  });
  const controls = [field("Component", component), field("At least", level), field("Search", log.search), log.pause];
  return {
    element: h("section", { class: "card" }, h("div", { class: "controls" }, controls), log.content),
    update({ status }) {
      const wanted = route().component;
      offer(component, [...new Set([SERVER, ...status.components.map((it) => it.name), wanted || SERVER])], "all");
      if (component.value !== wanted) component.value = wanted;
      if (wanted === chosen) return;
      chosen = wanted;
      log.restart();
    },
  };
}
