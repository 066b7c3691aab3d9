// Waits for what an author's method has started, so that no work outlives the item or the call that began it.
//
// Nothing in the sandbox happens in the background: there are no timeouts, and a request is over when `fetch`
// returns. So once the queued reactions have run, a promise that is still pending will be so for ever.

import { Misuse } from "./errors.js";
import { isConnected } from "./host.js";

const engineTimeout = globalThis.setTimeout;

/** Requests whose outcome would be lost if the present method ended now. */
let requests = { made: 0, awaited: 0 };

/** @type {Misuse | undefined} */
let trouble;

/**
 * Throws, and also fails the whole call, since a promise that nobody awaits would swallow the exception.
 * @param {string} message
 * @returns {never}
 */
export function refuse(message) {
  const misuse = new Misuse(message);
  if (isConnected()) trouble ??= misuse;
  throw misuse;
}

/** Runs every reaction that is queued, and every one that those queue. */
function drain() {
  return new Promise((resolve) => engineTimeout(resolve, 0));
}

/**
 * @template T
 * @param {T | PromiseLike<T>} returned What an author's method returned.
 * @returns {Promise<T>}
 */
export async function settled(returned) {
  if (Object.prototype.toString.call(returned).endsWith("Generator]")) {
    throw new Misuse("a method of the plugin is a generator, which nothing would run; call a stream's `emit`");
  }
  if (!isPromise(returned)) return returned;
  const promise = Promise.resolve(returned);
  let isOver = false;
  const end = () => (isOver = true);
  promise.then(end, end);
  await drain();
  const { made, awaited } = requests;
  requests = { made: 0, awaited: 0 };
  if (!isOver) throw new Misuse("a method of the plugin awaits a promise that nothing will settle");
  const value = await promise;
  if (awaited < made) throw unawaitedRequest();
  return value;
}

/** Lets promises that nobody awaited show what they do, before the host is told that all went well. */
export async function quiet() {
  await drain();
  const error = trouble ?? (requests.made > 0 && unawaitedRequest());
  requests = { made: 0, awaited: 0 };
  trouble = undefined;
  if (error) throw error;
}

/**
 * @param {any} value
 * @returns {value is PromiseLike<any>}
 */
export function isPromise(value) {
  return typeof value?.then === "function";
}

/**
 * @template T
 * @param {() => T} send
 * @returns {Promise<T>} A promise of its outcome, which must be awaited.
 */
export function watchRequest(send) {
  const tally = requests;
  tally.made++;
  /** @type {Promise<T>} */
  const promise = new Promise((resolve) => resolve(send()));
  promise.catch(() => {});
  let isAwaited = false;
  // `await` skips the `then` of a promise whose constructor is `Promise`.
  return Object.assign(promise, {
    constructor: undefined,
    then(/** @type {any} */ fulfilled, /** @type {any} */ rejected) {
      if (!isAwaited) tally.awaited++;
      isAwaited = true;
      return Promise.prototype.then.call(promise, fulfilled, rejected);
    },
  });
}

function unawaitedRequest() {
  return new Misuse("the plugin called `fetch` and did not wait for it; make the method `async`, and `await` it");
}
