import { h, patch } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { brand } from "../parts/header.js";
import { field, form, prose } from "../parts/widgets.js";

const ADVICE =
  "The server wrote its admin's token to `admin.token` in its data folder, and `arashi token create` makes others. " +
  "It is kept only until this tab closes.";

export function signInPage() {
  document.title = "Sign in · Arashi";
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const problem = h("p", { class: "problem", role: "alert" }, prose(session.refusal));
  const submit = () => {
    // Anything else cannot go in a header.
    if (/^[!-~]+$/.test(token.value.trim())) session.signIn(token.value.trim());
    else patch(problem, "That is not a token: it has a space in it, or a character that is not ASCII.");
  };
  queueMicrotask(() => token.focus());
  const content = [brand(), h("h1", {}, "Sign in"), field("Token", token), problem];
  const end = [h("button", { class: "solid" }, "Sign in"), h("p", { class: "muted" }, prose(ADVICE))];
  return h("main", { class: "sign-in" }, form({ class: "card" }, submit, content, end));
}
