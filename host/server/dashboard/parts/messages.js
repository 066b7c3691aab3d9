// What the dashboard has to say apart from any page: that the server is out of reach, and how an action went.

import { messageOf, statusOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { button, prose } from "./widgets.js";

const ANNOUNCEMENT_MS = 8000;

export const connection = h("div", { class: "connection", role: "alert" });
export const announcements = h("div", { class: "announcements", role: "status" });

let failingSince = 0;

/** @param {unknown} error Null when all is well. */
export function reportConnection(error) {
  failingSince = error ? failingSince || Date.now() : 0;
  document.body.classList.toggle("stale", Boolean(error));
  if (!error) return patch(connection);
  const advice = statusOf(error) === 0 && " Is it running?";
  const note = `Nothing has been updated since ${clock(failingSince)}. Trying again…`;
  patch(connection, h("strong", {}, prose(messageOf(error)), advice), h("span", {}, note));
}

/** A failure stays until it is dismissed or replaced. @param {string} text */
export function announce(text, tone = "") {
  const dismiss = () => message.remove();
  const message = h("div", { class: tone }, h("span", {}, prose(text)), button("Dismiss", dismiss));
  announcements.replaceChildren(message);
  if (!tone) setTimeout(dismiss, ANNOUNCEMENT_MS);
}

/** @param {() => Promise<string>} action Gives what to say. */
export const attempt = (action) => action().then(announce, (error) => announce(messageOf(error), "bad"));
