// One chart of measures over time. Its legend has the values under the pointer, or else the latest.

import { h, patch } from "../lib/dom.js";
import { bytes, clock, cores, percent, seconds } from "../lib/format.js";

/** @typedef {[label: string, measure: keyof Activity, colour: keyof typeof COLOURS]} Series */

const HEIGHT = 140;
/** A canvas does not follow the theme, so these suit both. */
const COLOURS = { blue: "#5c7cfa", teal: "#12a594", amber: "#e08a00", red: "#ee5a5f" };
const AXIS = { stroke: "#7f8899", font: "11px Inter, system-ui, sans-serif", ticks: { show: false } };
const GRID = { stroke: "#7f889926", width: 1 };
const SHORTEST_SPAN_SECONDS = 60;
/** The lowest that an axis may end, so that noise around zero does not fill the chart. */
const LEAST = new Map([
  [bytes, 1024],
  [cores, 0.1],
  [percent, 1],
  [seconds, 1e-8],
]);
const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);

/** The points that no line reaches, which are drawn as dots. @param {uPlot} plot @param {number} series */
function isolated(plot, series) {
  const isKnown = plot.data[series].map((value) => value !== null);
  return [...isKnown.keys()].filter((index) => isKnown[index] && !isKnown[index - 1] && !isKnown[index + 1]);
}

/** @param {string} title @param {Series[]} series @param {import("../lib/format.js").Format} format @param {AbortSignal} lifetime */
export function chart(title, series, format, lifetime) {
  const [legend, area] = [h("div", { class: "legend" }), h("div", { class: "plot", "aria-hidden": "true" })];
  /** @type {number | null} */
  let pointedAt = null;

  /** @param {uPlot} plot */
  function describe({ data: [times, ...values] }) {
    const index = pointedAt ?? times.length - 1;
    const entries = series.map(
      ([label, , colour], line) =>
        values[line].some((it) => it !== null) &&
        h(
          "span",
          { class: `key ${colour}${line ? " dashed" : ""}` },
          `${label} `,
          h("strong", {}, format(values[line][index])),
        ),
    );
    patch(legend, entries, pointedAt !== null && h("span", {}, clock((times[index] ?? 0) * 1000)));
  }

  /** @param {uPlot & { cursor: { idx: number | null } }} plot */
  function point(plot) {
    pointedAt = plot.cursor.idx;
    describe(plot);
  }

  /** @typedef {(plot: uPlot, low: number, high: number) => number[]} Range */
  /** @typedef {(plot: uPlot, ticks: number[]) => string[]} Labels */
  /** @type {Labels} */
  const times = (_, ticks) => ticks.map((at) => clock(at * 1000).slice(0, ticks[1] - ticks[0] < 60 ? 8 : 5));
  const lines = series.map(([, , colour], index) => ({
    stroke: COLOURS[colour],
    fill: index ? undefined : `${COLOURS[colour]}1c`,
    dash: index ? [5, 3] : undefined,
    width: 1.75,
    points: { show: false, filter: isolated, fill: COLOURS[colour] },
  }));
  const least = LEAST.get(format) ?? 1;
  const steps = format === bytes && { incrs: POWERS_OF_TWO };
  const options = {
    width: 300,
    height: HEIGHT,
    padding: [10, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [point] },
    scales: {
      x: { range: /** @type {Range} */ (_, low, high) => [Math.min(low, high - SHORTEST_SPAN_SECONDS), high] },
      y: { range: /** @type {Range} */ (_, __, high) => [0, Math.max(high * 1.1, least)] },
    },
    axes: [
      { ...AXIS, size: 26, space: 80, grid: { show: false }, values: times },
      {
        ...AXIS,
        ...steps,
        size: 62,
        space: 24,
        grid: GRID,
        values: /** @type {Labels} */ (_, ticks) => ticks.map(format),
      },
    ],
    series: [{}, ...lines],
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], area);
  const sizes = new ResizeObserver(() => area.clientWidth && plot.setSize({ width: area.clientWidth, height: HEIGHT }));
  sizes.observe(area);
  lifetime.addEventListener("abort", () => {
    sizes.disconnect();
    plot.destroy();
  });

  const element = h("section", { class: "card chart" }, h("h3", {}, title), legend, area);
  /** A point with nothing but its time is a gap. @param {(Partial<Point> & { at: number })[]} points */
  function update(points) {
    const values = series.map(([, measure]) => points.map((point) => point[measure] ?? null));
    element.hidden = values.every((line) => line.every((value) => value === null));
    if (element.hidden) return;
    plot.setData([points.map(({ at }) => at), ...values]);
    describe(plot);
  }
  return { element, update };
}
