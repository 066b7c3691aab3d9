// The latest lines of a stream from the server. It keeps to the end, unless the reader has scrolled up.

import { lines, messageOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { poll, sleep } from "../lib/poll.js";
import { prose } from "./widgets.js";

export const MAX_LINES = 500;
/** Between batches, so that a flood backs up to the server, which skips lines for a slow reader. */
const REST_MS = 250;

/**
 * @template T
 * @param {AbortSignal} lifetime
 * @param {object} source
 * @param {string} source.label
 * @param {string} source.quiet What to say while there are no lines.
 * @param {boolean} source.repeats Whether each connection begins with the lines that went before.
 * @param {() => string | null} source.path Null while there is nothing to follow.
 * @param {(row: T) => HTMLElement} source.line
 */
export function feed(lifetime, { label, quiet, repeats, path, line }) {
  const list = h("div", { class: "feed", role: "region", "aria-label": label, tabindex: 0, "data-quiet": quiet });
  const state = h("p", { class: "note", role: "status" });
  const search = h("input", { type: "search", oninput: () => [...list.children].forEach(sift) });
  const pause = h("button", { type: "button" }, "Pause");
  let isPaused = false;

  /** @param {Element} row */
  function sift(row) {
    row.toggleAttribute("hidden", !row.textContent.toLowerCase().includes(search.value.toLowerCase()));
  }

  /** @param {T[]} rows */
  function add(rows) {
    const wasAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 24;
    const added = rows.slice(-MAX_LINES).map(line);
    added.forEach(sift);
    list.append(...added);
    while (list.childElementCount > MAX_LINES) list.firstElementChild?.remove();
    if (wasAtEnd) list.scrollTop = list.scrollHeight;
  }

  /** @param {AbortSignal} signal */
  async function follow(signal) {
    const wanted = path();
    if (isPaused || !wanted) return patch(state, isPaused && "Paused.");
    let isFirst = true;
    for await (const rows of lines(wanted, signal)) {
      if (signal.aborted) return;
      if (isFirst && repeats) list.replaceChildren();
      patch(state, `Live. The last ${MAX_LINES} lines are kept.`);
      add(rows);
      if (!isFirst) await sleep(REST_MS, signal);
      isFirst = false;
    }
  }

  const reconnect = poll(lifetime, follow, (error) => {
    if (error) patch(state, h("span", { class: "problem" }, prose(messageOf(error))));
  });
  pause.onclick = () => {
    isPaused = !isPaused;
    patch(pause, isPaused ? "Resume" : "Pause");
    reconnect();
  };
  const restart = () => {
    list.replaceChildren();
    reconnect();
  };
  return { content: [list, state], search, pause, restart };
}
