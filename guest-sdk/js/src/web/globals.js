// Fits the engine's globals to the sandbox. It runs before any of the author's modules.

import { isConnected } from "../host.js";
import { refuse } from "../promises.js";
import { redirect } from "./console.js";
import { Headers, fetch, timeoutSignal } from "./fetch.js";

/** @type {(message: string) => () => never} */
const refusing = (message) =>
  function () {
    refuse(message);
  };

const INSTEAD = "use `setup.timers()`, `tick:` or `Next.after`, or throw `Unavailable` to have the host wait";

redirect(console);
// The engine's clock has no origin until the first call, and reading it would abort the build.
const elapsed = performance.now.bind(performance);
performance.now = () => (isConnected() ? elapsed() : 0);
AbortSignal.timeout = timeoutSignal;
Object.assign(globalThis, {
  fetch,
  Headers,
  Request: refusing("there is no `Request` in a plugin; call `fetch(url, options)`"),
  Response: refusing("a plugin gets a `Response` only from `fetch`"),
  // A callback that ran after its call had ended would belong to no transaction, and die with the instance.
  setTimeout: refusing(`there is no \`setTimeout\` in a plugin; ${INSTEAD}`),
  setInterval: refusing(`there is no \`setInterval\` in a plugin; ${INSTEAD}`),
});
