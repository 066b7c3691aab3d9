// Small pieces that many pages use.

import { h, patch, svg } from "../lib/dom.js";
import { percent } from "../lib/format.js";

/** @import { Attributes, Child } from "../lib/dom.js" */

/** The capacity at which a component is close to not keeping up, and the share at which a quota is. */
export const HIGH = 0.7;

/** A sentence in which `backquotes` mark code, as in the server's messages. @param {string} text */
export function prose(text) {
  const parts = text.split("`");
  if (parts.length % 2 === 0 || parts.length > 99) return [text];
  return parts.map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** Names the browser's tab too. @param {string} title @param {Child[]} beside */
export function heading(title, ...beside) {
  document.title = `${title} · Arashi`;
  return h("div", { class: "heading" }, h("h1", {}, title), ...beside);
}

/** @param {string} title @param {string} advice */
export const empty = (title, advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, prose(advice)));

/** @param {string} title @param {Child[]} content */
export const card = (title, ...content) => h("section", { class: "card" }, h("h2", {}, title), ...content);

/** @param {Phase} phase @param {string} label */
export const phaseBadge = (phase, label = phase) => h("span", { class: `badge phase ${phase}` }, label);

/** @param {"warn" | "bad" | "info"} tone @param {Child[]} content */
export const badge = (tone, ...content) => h("span", { class: `badge ${tone}` }, ...content);

/** @param {string} label @param {() => void} onclick @param {Attributes} attributes */
export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, "data-key": label, ...attributes }, label);

/** @param {string} label @param {Element} control */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/** @param {Attributes} attributes @param {() => void} submit @param {Child[]} content */
export function form(attributes, submit, ...content) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, onsubmit }, ...content);
}

/** @param {HTMLSelectElement} select @param {string[]} values @param {string} [all] The label of an empty choice. */
export function offer(select, values, all) {
  const options = values.map((value) => h("option", { value, "data-key": value }, value));
  patch(select, all && h("option", { value: "" }, all), options);
  return select;
}

/** @param {number} share From 0 to 1. */
export function bar(share, tone = share >= HIGH ? "warn" : "") {
  const width = percent(Math.min(share, 1));
  return svg("svg", { class: `bar ${tone}`, "aria-hidden": "true" }, svg("rect", { width, height: "100%" }));
}

/** @param {number} share @param {string} [tone] */
export const gauge = (share, tone) => h("span", { class: "gauge" }, bar(share, tone), h("span", {}, percent(share)));

/** Pairs whose value is false are left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value !== false);
  return h(
    "dl",
    { class: "facts" },
    shown.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * A column is its title, its cell and its class.
 * @template R @param {R[]} rows @param {[string, (row: R, index: number) => Child, string?][]} columns
 * @param {(row: R) => string} [key]
 */
export function table(rows, columns, key) {
  const titles = columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title));
  const body = rows.map((row, index) => {
    const cells = columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row, index)));
    return h("tr", { "data-key": key?.(row) }, cells);
  });
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)));
}
