// Requests to the server that the page came from.

import { session } from "./session.js";

/** @typedef {Record<string, string | number | string[] | null | undefined>} Parameters */

const PATIENCE_MS = 20_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : undefined);

/** @param {unknown} error */
export const messageOf = (error) =>
  (error instanceof Error ? error.message : String(error)).replace(/^(the|this|there|an?|no|it) /, (word) => {
    return word[0].toUpperCase() + word.slice(1);
  });

/** Parameters that are empty are left out, except in a list. @param {string} path @param {Parameters} parameters */
export function withParameters(path, parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    Array.isArray(value) ? value.map((item) => [name, item]) : value || value === 0 ? [[name, String(value)]] : [],
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** @param {string} name @param {string} rest @param {Parameters} parameters */
export const topologyPath = (name, rest = "", parameters = {}) =>
  withParameters(`v1/topologies/${encodeURIComponent(name)}${rest}`, parameters);

/** A number that JavaScript would spell differently keeps its digits, for `JSON.stringify`. @param {string} text */
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value,
  );

/** @param {string} path Relative, so that a proxy may add a prefix. @param {RequestInit} options */
export async function send(path, options) {
  const credentials = session.headers;
  const response = await fetch(path, { ...options, headers: { ...credentials, ...options.headers } }).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const error = new ApiError(response.status, body.errorMessage ?? body.error ?? `HTTP status ${response.status}`);
  const isCurrent = credentials.authorization && credentials.authorization === session.headers.authorization;
  if (response.status === 401 && isCurrent) session.signOut(`${messageOf(error)}.`);
  throw error;
}

/** @param {string} path @param {AbortSignal} signal */
export const read = (path, signal) =>
  send(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });

/** @template T @param {string} path @param {AbortSignal} signal @returns {Promise<T>} */
export const get = async (path, signal) => (await read(path, signal)).json();

/** For answers that hold tuples. @template T @param {string} path @param {AbortSignal} signal */
export const getExactly = async (path, signal) =>
  /** @type {T} */ (parseExactly(await (await read(path, signal)).text()));

/** @template T @param {string} path @param {object} body @returns {Promise<T>} */
export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/**
 * JSON Lines, in batches as they come. The first batch is empty, and says that the server has agreed.
 * @template T @param {string} path @param {AbortSignal} signal @returns {AsyncGenerator<T[]>}
 */
export async function* lines(path, signal) {
  const reader = (await send(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  try {
    yield [];
    for (let partial = ""; ;) {
      const { done, value } = await reader.read().catch(() => {
        throw new ApiError(0, "The connection to the server was lost.");
      });
      if (done) return;
      const whole = value.split("\n");
      whole[0] = partial + whole[0];
      partial = whole.pop() ?? "";
      const rows = /** @type {(T & { error?: string })[]} */ (whole.map(parseExactly));
      yield rows.filter((row) => !row.error);
      const failure = rows.at(-1)?.error;
      if (failure) throw new ApiError(500, failure);
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
