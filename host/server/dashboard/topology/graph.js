// The live graph. It is laid out again only when its shape or its room changes.

import { h, patch, svg } from "../lib/dom.js";
import { count, counted, percent, rate } from "../lib/format.js";
import { topologyLink } from "../lib/route.js";
import { button, empty, HIGH } from "../parts/widgets.js";
import { isFailing } from "./findings.js";
import { captions, grouping, layOut, NODE, SMALLEST_SCALE } from "./layout.js";

/** @import { Layout } from "./layout.js" */

/** Components and edges together. Laying out more would hold the page for seconds. */
const MAX_PARTS = 500;
const ZOOM_STEP = 1.25;

/** @param {Component} component What it is given or, for a spout, what it gives. */
export const throughput = ({ kind, activity }) => (kind === "spout" ? activity.emitted : activity.executed);

/** The names of a pipeline's components begin alike, so the end is kept too. @param {string} name */
const abridge = (name) => (name.length > 18 ? `${name.slice(0, 7)}…${name.slice(-8)}` : name);

/** @param {string} text @param {string} tone @param {number} x @param {number} width */
const flag = (text, tone, x, width) =>
  svg("g", { class: `flag ${tone}`, transform: `translate(${x} -9)` }, [
    svg("rect", { width, height: 17, rx: 8.5 }),
    svg("text", { x: width / 2, y: 12 }, text),
  ]);

/** @param {Component} component @param {Layout["nodes"][0]} place @param {string} href @param {{ isSlow: boolean, isChosen: boolean, hasHalted: boolean }} marks */
function node(component, { x, y }, href, { isSlow, isChosen, hasHalted }) {
  const { name, kind, tasks, activity } = component;
  const { width, height } = NODE;
  const [failing, track] = [hasHalted || isFailing(component), width - 24];
  const marks = [isSlow && "bottleneck", failing && "failing"].filter(Boolean);
  const label = [name, ...marks, kind, rate(throughput(component)), `capacity ${percent(activity.capacity)}`].join(
    ", ",
  );
  const link = { href, "aria-label": label, "aria-current": isChosen && "true", "data-key": name };
  const busy = {
    class: activity.capacity >= HIGH ? "busy high" : "busy",
    width: Math.round(track * Math.min(activity.capacity, 1)),
  };
  return svg(
    "a",
    { ...link, class: ["node", kind, ...marks].join(" ") },
    svg("g", { transform: `translate(${x - width / 2} ${y - height / 2})` }, [
      svg("title", {}, name),
      svg("rect", { class: "box", width, height, rx: 10 }),
      svg("text", { class: "name", x: 12, y: 25 }, abridge(name)),
      svg("text", { class: "detail", x: 12, y: 44 }, `${kind} ×${tasks}`),
      svg("text", { class: "figure", x: width - 12, y: 44 }, rate(throughput(component))),
      svg("rect", { class: "track", x: 12, y: 53, width: track, height: 5, rx: 2.5 }),
      svg("rect", { ...busy, x: 12, y: 53, height: 5, rx: 2.5 }),
      isSlow && flag("▲ bottleneck", "warn", 4, 86),
      failing && flag(hasHalted ? "✕ halted" : "✕ failing", "bad", width - 64, 60),
    ]),
  );
}

/** @param {Edge} edge @param {Layout["edges"][0]} place @param {number} fastest */
function arrow(edge, { path }, fastest) {
  const thickness = (1.25 + 2 * Math.sqrt(edge.rate / fastest)).toFixed(1);
  return svg("path", { class: edge.rate ? "edge" : "edge idle", d: path, "stroke-width": thickness });
}

/** @param {Edge} edge @param {Layout["edges"][0]} place */
function caption(edge, { x, y, width, height }) {
  const about = `${edge.from} → ${edge.to}, stream ${edge.stream}, ${grouping(edge)}: ${count(edge.tuples)} tuples`;
  return svg(
    "g",
    { class: "caption", transform: `translate(${x} ${y - height / 2})` },
    svg("title", {}, about),
    svg("rect", { x: -width / 2, width, height, rx: 5 }),
    svg("text", { class: "figure", y: 12 }, rate(edge.rate)),
    captions(edge).map((line, index) => svg("text", { y: 26 + 14 * index }, line)),
  );
}

function arrowhead() {
  const size = { markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10 };
  return svg(
    "marker",
    { id: "arrowhead", refX: 8, refY: 5, orient: "auto", ...size },
    svg("path", { d: "M0 0 10 5 0 10z" }),
  );
}

/** @param {string} topology */
export function graph(topology) {
  const view = h("div", { class: "graph" });
  /** @type {{ shape: string, layout: Layout } | undefined} */
  let known;
  let zoom = 1;
  let redraw = () => {};

  /** @param {import("./tab.js").Snapshot} snapshot @param {string} chosen */
  function update({ status, metrics }, chosen) {
    redraw = () => update({ status, metrics }, chosen);
    const { components, edges, bottleneck } = metrics;
    if (!components.length) return patch(view, empty("Nothing is running", "The graph appears when it has tasks."));
    if (components.length + edges.length > MAX_PARTS) {
      return patch(
        view,
        empty("Too large to draw", `The table below has its ${counted(components.length, "component")}.`),
      );
    }
    const room = element.parentElement?.clientWidth ?? innerWidth;
    const shape = JSON.stringify([
      room,
      components.map((it) => it.name),
      edges.map((it) => [it.from, it.to, captions(it)]),
    ]);
    if (known?.shape !== shape) known = { shape, layout: layOut(metrics, room - 2) };
    const { width, height, nodes: places, edges: routes } = known.layout;
    const scale = zoom * Math.max(SMALLEST_SCALE, Math.min(1.1, (view.clientWidth - 1) / width));
    const fastest = Math.max(1, ...edges.map((it) => it.rate));
    const boxes = components.map((it, index) => {
      const href = topologyLink(topology, "", it.name === chosen ? "" : it.name);
      const hasHalted = [", task ", ": "].some((after) => status.reason?.startsWith(it.name + after));
      return node(it, places[index], href, { isSlow: it.name === bottleneck, isChosen: it.name === chosen, hasHalted });
    });
    const size = {
      viewBox: `0 0 ${width} ${height}`,
      width: Math.floor(width * scale),
      height: Math.floor(height * scale),
    };
    const layers = [
      edges.map((it, index) => arrow(it, routes[index], fastest)),
      edges.map((it, index) => caption(it, routes[index])),
      boxes,
    ];
    patch(
      view,
      svg(
        "svg",
        { ...size, role: "group", "aria-label": "Graph" },
        arrowhead(),
        layers.map((layer) => svg("g", {}, layer)),
      ),
    );
  }

  /** @param {string} sign @param {string} label @param {number} factor */
  function zoomButton(sign, label, factor) {
    const onclick = () => {
      zoom = Math.min(3, Math.max(0.2, zoom * factor));
      redraw();
    };
    return button(sign, onclick, { "aria-label": label });
  }

  const hint = h("span", { class: "muted" }, "Bars show capacity. Choose a component to see its tasks.");
  const zooms = [zoomButton("−", "Zoom out", 1 / ZOOM_STEP), zoomButton("+", "Zoom in", ZOOM_STEP)];
  const element = h(
    "section",
    { class: "card" },
    h("div", { class: "title" }, h("h2", {}, "Graph"), hint, zooms),
    view,
  );
  return { element, update };
}
