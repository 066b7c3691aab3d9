// Asks before an action, and stays open to say why if it fails.

import { messageOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { announce } from "./messages.js";
import { button, form } from "./widgets.js";

/**
 * @param {{ title: string, verb: string, isDestructive?: boolean, act: () => Promise<string> }} question
 * @param {import("../lib/dom.js").Child[]} content
 */
export function ask({ title, verb, isDestructive, act }, ...content) {
  const problem = h("pre", { class: "problem", role: "alert" });
  const confirm = h("button", { class: isDestructive ? "danger solid" : "solid" }, verb);
  const close = () => dialog.close();

  async function submit() {
    confirm.disabled = true;
    try {
      announce(await act());
      close();
    } catch (error) {
      if (dialog.open) patch(problem, messageOf(error));
      else announce(messageOf(error), "bad");
    }
    confirm.disabled = false;
  }

  const buttons = h("div", { class: "buttons" }, button("Cancel", close, { autofocus: isDestructive }), confirm);
  const body = form({}, submit, h("h2", {}, title), ...content, problem, buttons);
  const dialog = h("dialog", { "aria-label": title }, body);
  const closed = new AbortController();
  session.addEventListener("change", close, { signal: closed.signal });
  addEventListener("hashchange", close, { signal: closed.signal });
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();
}
