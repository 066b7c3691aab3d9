// The tuples that a topology gave up on, a page at a time.

import { getExactly, messageOf, post, topologyPath } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clip, counted, date } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { session } from "../lib/session.js";
import { ask } from "../parts/dialog.js";
import { attempt } from "../parts/messages.js";
import { tuple } from "../parts/values.js";
import { button, empty } from "../parts/widgets.js";

/** @typedef {{ numbers: number[] } | { all: true }} Choice */

const PAGE = 25;

/** @param {DeadLetter} letter @param {import("../lib/dom.js").Child} buttons */
function entry({ number, at, component, task, reason, attempts, values, from, origin }, buttons) {
  const about = [
    `task ${task}`,
    counted(attempts, "attempt"),
    date(at),
    from && `from ${from.component}${from.stream === "default" ? "" : ` on ${from.stream}`}`,
    origin && `read by ${[origin.component, origin.partition, origin.place].filter(Boolean).join(", ")}`,
  ];
  const gist = clip(reason.split("\n")[0], 200);
  const title = [
    h("h3", {}, `#${number} ${component}`),
    h("span", { class: "muted" }, about.filter(Boolean).join(" · ")),
  ];
  return h(
    "article",
    { class: "letter", "data-key": number },
    h("div", { class: "title" }, title, buttons),
    h("div", { class: "data" }, tuple(values)),
    gist === reason
      ? h("p", { class: "problem" }, reason)
      : h("details", {}, h("summary", { class: "problem" }, gist), h("pre", {}, reason)),
  );
}

/** @type {import("./tab.js").Tab} */
export function deadLettersTab({ name, signal, refresh }) {
  const element = h("section", { class: "card" });
  /** The `after` of each page that led to this one. @type {number[]} */
  const trail = [];

  /** @template T @param {string} action @param {Choice} choice @returns {Promise<T>} */
  const act = (action, choice) =>
    post(topologyPath(name, `/dead-letters/${action}`), choice).finally(() => {
      reload();
      refresh();
    });

  /** @param {Choice} choice */
  async function replay(choice) {
    /** @type {{ replayed: number, refused: number, status: Phase }} */
    const { replayed, refused, status } = await act("replay", choice);
    const left = refused ? ` ${counted(refused, "letter")} cannot be replayed.` : "";
    const later = ["inactive", "halted", "killed"].includes(status) ? " It takes effect at the next activation." : "";
    return `Replayed ${counted(replayed, "dead letter")}.${left}${later}`;
  }

  /** @param {string} what @param {Choice} choice */
  function purge(what, choice) {
    const submit = async () => `Deleted ${counted((await act("purge", choice)).purged, "dead letter")}.`;
    ask(
      { title: `Delete ${what}?`, verb: "Delete", isDestructive: true, act: submit },
      h("p", {}, "This cannot be undone."),
    );
  }

  function replayAll() {
    const warning = h("p", {}, "Each goes to the component that failed it. Those that fail again come back here.");
    ask({ title: "Replay all dead letters?", verb: "Replay", act: () => replay({ all: true }) }, warning);
  }

  /** @param {DeadLetter} letter */
  const buttonsFor = ({ number, can_replay }) => [
    can_replay &&
      button("Replay", () => attempt(() => replay({ numbers: [number] })), { "aria-label": `Replay #${number}` }),
    button("Delete", () => purge(`dead letter #${number}`, { numbers: [number] }), {
      class: "danger",
      "aria-label": `Delete #${number}`,
    }),
  ];

  /** @param {number | null} after Null turns back. */
  function turn(after) {
    if (after === null) trail.pop();
    else trail.push(after);
    reload();
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {{ letters: DeadLetter[], next: number | null }} */
    const { letters, next } = await getExactly(
      topologyPath(name, "/dead-letters", { after: trail.at(-1), limit: PAGE }),
      signal,
    );
    if (!letters.length && trail.length) return turn(null);
    if (!letters.length) {
      return patch(
        element,
        empty("No dead letters", "A tuple that is invalid, or fails every attempt, is kept here with the reason."),
      );
    }
    const mayAct = session.may("deploy");
    const title = h(
      "div",
      { class: "title" },
      h("h2", {}, "Dead letters"),
      h("span", { class: "muted" }, `Oldest first, page ${trail.length + 1}`),
      trail.length > 0 && button("Older", () => turn(null)),
      next !== null && button("Newer", () => turn(next)),
      mayAct && [
        button("Replay all", replayAll),
        button("Delete all", () => purge("all dead letters", { all: true }), { class: "danger" }),
      ],
    );
    patch(
      element,
      title,
      letters.map((letter) => entry(letter, mayAct && buttonsFor(letter))),
    );
  }

  const reload = poll(signal, load, (error) => {
    if (error) patch(element, empty("The dead letters cannot be read", messageOf(error)));
  });
  return { element, update() {} };
}
