// What each tenant uses, against its quotas. Only the server's admin sees any but its own.

import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { session } from "../lib/session.js";
import { switchTenant } from "../parts/header.js";
import { reportConnection } from "../parts/messages.js";
import { badge, bar, button, heading } from "../parts/widgets.js";

/** @param {string} label @param {number | null} used @param {number | null} quota @param {format.Format} spell */
function meter(label, used, quota, spell) {
  const share = used && quota !== null ? used / quota : 0;
  const limit = h("span", { class: "muted" }, quota === null ? " · no limit" : ` of ${spell(quota)}`);
  const figures = h("span", {}, h("strong", {}, spell(used)), limit);
  return h("div", { class: "quota" }, h("span", {}, label), figures, bar(share, share >= 0.95 ? "bad" : undefined));
}

/** @param {Tenant} tenant @param {(count: "cpu_seconds" | "requests") => number | null} rateOf */
function tenantCard({ name, quotas, usage }, rateOf) {
  const title = h(
    "div",
    { class: "title" },
    h("h2", {}, name),
    usage.cpu_throttled && badge("warn", "▲ CPU throttled"),
    usage.requests_refused > 0 && badge("warn", `${format.counted(usage.requests_refused, "request")} refused`),
    session.may("server-admin") && button("Open", () => switchTenant(name), { "aria-label": `Open ${name}` }),
  );
  return h("section", { class: "card tenant", "data-key": name }, title, [
    meter("Memory", usage.memory_bytes, quotas.memory_bytes, format.bytes),
    meter("CPU cores", rateOf("cpu_seconds"), quotas.cpu_cores, format.cores),
    meter("Stored", usage.stored_bytes, quotas.stored_bytes, format.bytes),
    meter("Tasks", usage.tasks, quotas.tasks, format.count),
    meter("Topologies", usage.topologies, quotas.topologies, format.count),
    meter("Requests", rateOf("requests"), quotas.requests_per_second, format.rate),
  ]);
}

/** @param {AbortSignal} lifetime */
export function tenantsPage(lifetime) {
  const seesAll = session.may("server-admin");
  const cards = h("div", { class: "tenants" });
  let before = { at: 0, usage: /** @type {Map<string, Tenant["usage"]>} */ (new Map()) };

  /** @param {AbortSignal} signal */
  async function update(signal) {
    /** @type {Tenant | { tenants: Tenant[] }} */
    const answer = await get(seesAll ? "v1/tenants" : "v1/tenant", signal);
    const [tenants, at] = ["tenants" in answer ? answer.tenants : [answer], performance.now() / 1000];
    const shown = tenants.map((tenant) =>
      tenantCard(tenant, (count) => {
        const earlier = before.usage.get(tenant.name);
        return earlier ? Math.max(0, tenant.usage[count] - earlier[count]) / (at - before.at) : null;
      }),
    );
    patch(cards, shown);
    before = { at, usage: new Map(tenants.map(({ name, usage }) => [name, usage])) };
  }
  poll(lifetime, update, reportConnection);
  return h("div", {}, heading(seesAll ? "Tenants" : "Usage"), cards);
}
