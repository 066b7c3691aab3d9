// What a token with the role `deploy` can do to a topology.

import { post, topologyPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask } from "../parts/dialog.js";
import { attempt } from "../parts/messages.js";
import { button, field } from "../parts/widgets.js";

/** @typedef {(action: string, body?: object) => Promise<Status>} Act */

/** @param {Status} status @param {Act} act */
function rebalance({ name, components }, act) {
  // A pipeline's components are named `PIPELINE.STEP`, and are set together.
  const parts = [...Map.groupBy(components, (it) => it.name.split(".")[0])].map(([part, members]) => {
    const value = Math.max(...members.map((it) => it.tasks));
    return { part, input: h("input", { type: "number", min: 1, max: 1024, required: true, value }) };
  });
  async function submit() {
    const changed = parts.filter(({ input }) => input.value !== input.defaultValue);
    if (!changed.length) throw new Error("Change at least one number.");
    const parallelism = Object.fromEntries(changed.map(({ part, input }) => [part, input.valueAsNumber]));
    return `Rebalanced \`${name}\`, as revision ${(await act("rebalance", { parallelism })).revision}.`;
  }
  ask(
    { title: `Rebalance ${name}`, verb: "Rebalance", act: submit },
    h(
      "p",
      {},
      "Set the tasks of each part. The topology drains, and goes on as a new revision. State follows its keys.",
    ),
    h(
      "div",
      { class: "parts" },
      parts.map(({ part, input }) => field(part, input)),
    ),
  );
}

/** @param {Status} status @param {Act} act */
function deactivate({ name }, act) {
  const submit = async () => `\`${name}\` is ${(await act("deactivate")).status}.`;
  ask(
    { title: `Deactivate ${name}?`, verb: "Deactivate", act: submit },
    h("p", {}, "It finishes what is in flight and stops reading. Its queries go on answering."),
  );
}

/** @param {Status} status @param {Act} act */
function kill({ name }, act) {
  const typed = h("input", { autocomplete: "off", spellcheck: "false" });
  const proof = field(`This cannot be undone. Type ${name} to confirm.`, typed);
  const deletes = h("input", { type: "checkbox", onchange: () => (proof.hidden = !deletes.checked) });
  proof.hidden = true;
  async function submit() {
    if (deletes.checked && typed.value.trim() !== name) throw new Error(`Type ${name} to delete its state.`);
    await act("kill", { delete_state: deletes.checked });
    if (!deletes.checked) return `Killed \`${name}\`. Its state is kept.`;
    location.hash = "#/";
    return `Deleted \`${name}\`, with its state.`;
  }
  ask(
    { title: `Kill ${name}?`, verb: "Kill", isDestructive: true, act: submit },
    h("p", {}, "It drains, stops and answers no more queries. Unless its state is deleted, it can be activated again."),
    h("label", { class: "check" }, deletes, "Delete its state, dead letters and revisions too"),
    proof,
  );
}

/** @param {Status} status @param {() => void} refresh */
export function actions(status, refresh) {
  /** @type {Act} */
  const act = (action, body = {}) => post(topologyPath(status.name, `/${action}`), body).finally(refresh);
  const activate = () => attempt(async () => `\`${status.name}\` is ${(await act("activate")).status}.`);
  const isRunning = ["starting", "active", "draining"].includes(status.status);
  // One key for both, so that focus stays as one turns into the other.
  const toggle = isRunning
    ? button("Deactivate", () => deactivate(status, act), { "data-key": "toggle" })
    : button("Activate", activate, { "data-key": "toggle", class: "solid" });
  return [
    toggle,
    status.components.length > 0 && button("Rebalance", () => rebalance(status, act)),
    button("Kill", () => kill(status, act), { class: "danger" }),
  ];
}
