// The place in the dashboard is the URL's fragment: `#/topologies/NAME/TAB?component=NAME`.

import { withParameters } from "./api.js";

export function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const [page, name = "", tab = ""] = path.split("/");
  return { page, name, tab, component: new URLSearchParams(query).get("component") ?? "" };
}

/** A topology's name needs no escapes. @param {string} name */
export const topologyLink = (name, tab = "", component = "") =>
  withParameters(`#/topologies/${name}${tab && `/${tab}`}`, { component });

/** Calls `listener` now, and at each move. @param {AbortSignal} signal @param {() => void} listener */
export function onRoute(signal, listener) {
  addEventListener("hashchange", listener, { signal });
  listener();
}

/**
 * Shows one view at a time in `element`. A view's signal aborts when another with a different key replaces it.
 * @param {Element} element @param {AbortSignal} lifetime
 * @returns {(key: string, view: (signal: AbortSignal) => Node) => void}
 */
export function outlet(element, lifetime) {
  /** @type {{ key: string, controller: AbortController } | undefined} */
  let shown;
  lifetime.addEventListener("abort", () => shown?.controller.abort());
  return (key, view) => {
    if (shown?.key === key) return;
    shown?.controller.abort();
    shown = { key, controller: new AbortController() };
    element.replaceChildren(view(shown.controller.signal));
  };
}
