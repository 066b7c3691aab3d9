// Where a topology's components and edges go.

import { clip } from "../lib/format.js";

export const NODE = { width: 156, height: 68 };
/** Below this scale the graph's text is hard to read. */
export const SMALLEST_SCALE = 0.7;
const LABEL = { characterWidth: 6, lineHeight: 14, length: 22 };

/** @typedef {{ x: number, y: number }} Place */
/** @typedef {ReturnType<typeof arrange>} Layout */

/** @param {Edge} edge */
export const grouping = ({ grouping, by }) => (by.length ? `${grouping}(${by.join(", ")})` : grouping);

/** The lines under an edge's rate. @param {Edge} edge */
export const captions = (edge) =>
  [...(edge.stream === "default" ? [] : [`stream ${edge.stream}`]), grouping(edge)].map((it) => clip(it, LABEL.length));

/** Rounds the corners of a line. @param {Place[]} points */
function curve([first, ...rest]) {
  const bends = rest.slice(0, -1).map(({ x, y }, index) => {
    const next = rest[index + 1];
    const end = index === rest.length - 2 ? next : { x: (x + next.x) / 2, y: (y + next.y) / 2 };
    return `Q${x},${y} ${end.x},${end.y}`;
  });
  return `M${first.x},${first.y} ${bends.join(" ") || `L${rest[0].x},${rest[0].y}`}`;
}

/**
 * An edge from a component to itself. The library leaves room for it beside the component, but its line is no loop.
 * @param {Place} node @param {dagre.Box} label @param {"LR" | "TB"} direction
 */
function loop({ x, y }, label, direction) {
  // A curve gets three quarters of the way to its control points.
  const [right, bottom] = [x + NODE.width / 2, y + NODE.height / 2];
  const [farRight, farDown] = [right + (label.x - right) / 0.75, bottom + (label.y - bottom) / 0.75];
  return direction === "TB"
    ? { ...label, y, path: `M${right},${y - 16} C${farRight},${y - 56} ${farRight},${y + 56} ${right},${y + 16}` }
    : { ...label, x, path: `M${x + 40},${bottom} C${x + 80},${farDown} ${x - 80},${farDown} ${x - 40},${bottom}` };
}

/** @param {Metrics} metrics @param {"LR" | "TB"} direction */
function arrange({ components, edges }, direction) {
  // By number, since the library keeps its nodes in plain objects, where a name such as `constructor` is taken.
  const ids = new Map(components.map(({ name }, index) => [name, `n${index}`]));
  const id = (/** @type {string} */ name) => ids.get(name) ?? "";
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: direction, nodesep: 28, edgesep: 18, ranksep: 36, marginx: 20, marginy: 24 });
  for (const node of ids.values()) graph.setNode(node, { ...NODE });
  edges.forEach((edge, index) => {
    const lines = captions(edge);
    const width = Math.max(7, ...lines.map((line) => line.length)) * LABEL.characterWidth + 8;
    const label = { width, height: (lines.length + 1) * LABEL.lineHeight + 2, labelpos: "c" };
    graph.setEdge(id(edge.from), id(edge.to), label, `e${index}`);
  });
  dagre.layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: components.map(({ name }) => graph.node(id(name))),
    edges: edges.map(({ from, to }, index) => {
      const placed = graph.edge(id(from), id(to), `e${index}`);
      return from === to ? loop(graph.node(id(from)), placed, direction) : { ...placed, path: curve(placed.points) };
    }),
  };
}

/** From left to right if that fits in `room`, and otherwise the narrower way. @param {Metrics} metrics @param {number} room */
export function layOut(metrics, room) {
  const across = arrange(metrics, "LR");
  if (across.width * SMALLEST_SCALE <= room) return across;
  const down = arrange(metrics, "TB");
  return down.width < across.width ? down : across;
}
