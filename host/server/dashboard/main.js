// Finds out who is asking, and shows the page that the URL names.

import { get, statusOf, messageOf } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { poll } from "./lib/poll.js";
import { onRoute, outlet, route, topologyLink } from "./lib/route.js";
import { session } from "./lib/session.js";
import { nodesPage } from "./pages/nodes.js";
import { signInPage } from "./pages/sign-in.js";
import { tenantsPage } from "./pages/tenants.js";
import { topologiesPage } from "./pages/topologies.js";
import { topologyPage } from "./pages/topology.js";
import { header } from "./parts/header.js";
import { announcements, connection, reportConnection } from "./parts/messages.js";
import { queryConsole } from "./parts/query-console.js";
import { empty, heading } from "./parts/widgets.js";

const root = h("div");
const show = outlet(root, new AbortController().signal);
let attempts = 0;

/** @param {AbortSignal} signal */
function signedIn(signal) {
  const main = h("main", { tabindex: -1 });
  const showPage = outlet(main, signal);
  onRoute(signal, () => {
    const { page, name } = route();
    const hadFocus = main.contains(document.activeElement);
    if (!session.may("read")) showPage("queries", () => h("div", {}, heading("Queries"), queryConsole()));
    else if (page === "tenants" && !session.isRun) showPage("tenants", tenantsPage);
    else if (page === "nodes" && session.seesNodes) showPage("nodes", nodesPage);
    else if (page === "topologies" && name) showPage(`topology ${name}`, (signal) => topologyPage(name, signal));
    else showPage("topologies", topologiesPage);
    if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  });
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content");
  return h("div", {}, skip, header(signal), main);
}

/** @param {AbortSignal} signal */
async function identify(signal) {
  try {
    session.identity = await get("v1/whoami", signal);
  } catch (error) {
    if (statusOf(error) === 401 && !signal.aborted) return show("sign in", signInPage);
    if (statusOf(error) === 403) return session.signOut(`${messageOf(error)}.`);
    if (statusOf(error) === 404 && session.headers["arashi-tenant"]) return session.actIn("");
    throw error;
  }
  if (session.isRun && !route().name) {
    /** @type {{ topologies: Overview[] }} */
    const { topologies } = await get("v1/overview", signal);
    history.replaceState(null, "", topologyLink(topologies[0].name));
  }
  show("signed in", signedIn);
}

function start() {
  session.identity = null;
  reportConnection(null);
  show(`attempt ${++attempts}`, (signal) => {
    poll(signal, identify, reportConnection);
    return h("main");
  });
}

document.body.append(connection, root, announcements);
if (Object.hasOwn(JSON, "rawJSON")) {
  session.addEventListener("change", start);
  start();
} else {
  root.append(empty("This browser is too old", "It would round large integers. Use a current one, or `arashi top`."));
}
