// A topology's revisions, and going back to one.

import { get, messageOf, post, topologyPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { session } from "../lib/session.js";
import { ask } from "../parts/dialog.js";
import { announce } from "../parts/messages.js";
import { badge, button, empty, prose, table } from "../parts/widgets.js";

/** As `arashi rollback` prints it. @param {Change} change */
function describe({ kind, name, from, to }) {
  const sign = to === null ? "-" : from === null && kind !== "rename" ? "+" : "~";
  const sides = [from, to].filter((side) => side !== null).join(" => ");
  return `${sign} ${kind} ${name}${sides && `: ${sides}`}`;
}

/** @template V @param {Record<string, V>} pairs @param {(value: V) => string} spell */
const listed = (pairs, spell) =>
  Object.entries(pairs).map(([name, it]) => h("div", {}, `${name} `, h("code", {}, spell(it))));

/** @type {import("./tab.js").Tab} */
export function revisionsTab({ name, signal, refresh }) {
  const element = h("section", { class: "card" });

  /** A dry run comes first, to show what would change. @param {number} revision */
  async function rollBack(revision) {
    /** @param {boolean} dry_run @returns {Promise<Deployed>} */
    const send = (dry_run) => post(topologyPath(name, "/rollback"), { revision, options: { dry_run } });
    const { changes, notes } = await send(true);
    if (signal.aborted) return;
    async function act() {
      await send(false).finally(refresh).finally(reload);
      return `Rolled \`${name}\` back to revision ${revision}.`;
    }
    ask(
      { title: `Roll ${name} back to revision ${revision}?`, verb: "Roll back", isDestructive: true, act },
      h("p", {}, "Its code and settings go back. Its state stays as it is now."),
      h("pre", {}, changes.map(describe).join("\n") || "Nothing differs."),
      notes.map((note) => h("p", {}, prose(note))),
    );
  }

  /** @param {Revision} it */
  function action({ revision, current }) {
    const begin = () => rollBack(revision).catch((error) => announce(messageOf(error), "bad"));
    return (
      !current && session.may("deploy") && button("Roll back", begin, { "aria-label": `Roll back to ${revision}` })
    );
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {{ revisions: Revision[] }} */
    const { revisions } = await get(topologyPath(name, "/revisions"), signal);
    const shown = table(
      revisions.toReversed(),
      [
        ["Revision", (it) => [h("strong", {}, it.revision), it.current && badge("info", "current")], "spaced"],
        ["Deployed", (it) => date(it.deployed_at)],
        ["Tasks", (it) => it.tasks],
        ["Plugins", (it) => listed(it.plugins, (hash) => hash.slice(0, 12))],
        ["Rebalanced", (it) => listed(it.parallelism, (tasks) => `×${tasks}`)],
        ["", action, "number"],
      ],
      (it) => String(it.revision),
    );
    patch(element, shown);
  }

  const reload = poll(signal, load, (error) => {
    if (error) patch(element, empty("The revisions cannot be read", messageOf(error)));
  });
  return { element, update() {} };
}
