// The bar at the top: the pages, the tenant, the theme and the token.

import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { onRoute, route } from "../lib/route.js";
import { session } from "../lib/session.js";
import { reportConnection } from "./messages.js";
import { button, offer } from "./widgets.js";

export const brand = () =>
  h("span", { class: "brand" }, h("img", { src: "dashboard/icon.svg", alt: "", width: 24, height: 24 }), "Arashi");

const theme = offer(h("select", { "aria-label": "Theme" }), ["light", "dark"], "auto theme");
theme.value = document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
theme.onchange = () => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme.value));

/** @param {string} tenant */
export function switchTenant(tenant) {
  history.pushState(null, "", "#/");
  session.actIn(tenant);
}

/** @param {string} current @param {AbortSignal} signal */
function tenantChoice(current, signal) {
  const select = offer(h("select", { "aria-label": "Tenant" }), [current]);
  const load = async () => {
    /** @type {{ tenants: Tenant[] }} */
    const { tenants } = await get("v1/tenants", signal);
    offer(select, [...new Set([...tenants.map(({ name }) => name), current])]).value = current;
  };
  select.onfocus = () => load().catch((error) => signal.aborted || reportConnection(error));
  select.onchange = () => switchTenant(select.value);
  select.dispatchEvent(new Event("focus"));
  return select;
}

/** @param {AbortSignal} signal */
export function header(signal) {
  const { tenant = "", token, role } = session.identity ?? {};
  const pages = h("nav", { "aria-label": "Pages" });
  onRoute(signal, () => {
    if (session.isRun || !session.may("read")) return;
    const others = [["tenants", session.may("server-admin") ? "Tenants" : "Usage"]];
    if (session.seesNodes) others.push(["nodes", "Nodes"]);
    const current = others.find(([id]) => id === route().page)?.[0] ?? "";
    const links = [["", "Topologies"], ...others].map(([id, title]) =>
      h("a", { href: `#/${id}`, "aria-current": id === current && "page" }, title),
    );
    patch(pages, links);
  });
  const who = session.isRun
    ? [h("span", { class: "muted" }, "arashi run · read-only"), theme]
    : [
        h("span", { class: "muted who" }, `${token} · ${role}`),
        session.may("server-admin") ? tenantChoice(tenant, signal) : h("strong", {}, tenant),
        theme,
        button("Sign out", () => session.signOut()),
      ];
  return h("header", {}, brand(), pages, h("div", { class: "account" }, who));
}
