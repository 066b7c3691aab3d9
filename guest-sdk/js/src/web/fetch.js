// The common part of `fetch`, over the host's HTTP. The engine's own needs `wasi:http`, which the host does not offer.

import { parseJson } from "../data/json.js";
import { toUtf8 } from "../data/text.js";
import { ERRORS, Misuse, sortOf } from "../errors.js";
import { host } from "../host.js";
import { watchRequest } from "../promises.js";

/** @import * as wit from "../wit.js" */

/** @typedef {Iterable<[string, string]> | Record<string, string>} HeadersInit */

/**
 * @typedef {object} Options
 * @property {string} [method]
 * @property {HeadersInit} [headers]
 * @property {unknown} [body]
 * @property {AbortSignal | null} [signal]
 * @property {string} [redirect]
 */

const MAX_TIMEOUT_MS = 0xffffffff;

/** @type {WeakMap<AbortSignal, number>} */
const timeouts = new WeakMap();

/**
 * Stands in for `AbortSignal.timeout`. The host keeps the time, from the start of each request that has the signal.
 * @param {number} milliseconds
 */
export function timeoutSignal(milliseconds) {
  if (!(milliseconds >= 0)) throw new RangeError("a timeout is a number of milliseconds");
  const { signal } = new AbortController();
  timeouts.set(signal, Math.min(Math.ceil(milliseconds), MAX_TIMEOUT_MS));
  return signal;
}

/**
 * @param {string | URL} url
 * @param {Options} options
 */
export function fetch(url, options = {}) {
  const imports = host();
  return watchRequest(() => {
    const request = toRequest(url, options);
    try {
      return new Response(imports.send(request));
    } catch (thrown) {
      const failure = /** @type {{ payload?: wit.Failure }} */ (thrown).payload;
      throw failure ? new ERRORS[failure.kind](failure.message) : new TypeError(String(thrown));
    }
  });
}

/**
 * @param {string | URL} url
 * @param {Options} options
 * @returns {wit.Request}
 */
function toRequest(url, { method = "GET", headers: given, body, signal, redirect = "follow" }) {
  if (typeof url !== "string" && !(url instanceof URL))
    throw new TypeError(`\`fetch\` takes a URL, not ${sortOf(url)}`);
  if (redirect !== "follow") throw new Misuse("the host follows redirects, so `redirect` can only be `follow`");
  if (signal?.aborted) throw signal.reason;
  const headers = new Headers(given);
  const [bytes, contentType] = encodeBody(body);
  if (contentType && !headers.has("content-type")) headers.set("content-type", contentType);
  return {
    method: String(method).toUpperCase(),
    url: String(url),
    headers: Array.from(headers, ([name, value]) => ({ name, value })),
    body: bytes,
    timeoutMs: signal ? timeouts.get(signal) : undefined,
  };
}

/**
 * @param {unknown} body
 * @returns {[bytes: Uint8Array, contentType?: string]}
 */
function encodeBody(body) {
  if (body === undefined || body === null) return [new Uint8Array()];
  if (typeof body === "string") return [toUtf8(body), "text/plain;charset=UTF-8"];
  if (body instanceof URLSearchParams) return [toUtf8(String(body)), "application/x-www-form-urlencoded;charset=UTF-8"];
  if (body instanceof ArrayBuffer) return [new Uint8Array(body)];
  if (ArrayBuffer.isView(body)) return [new Uint8Array(body.buffer, body.byteOffset, body.byteLength)];
  throw new TypeError(`a request's body is a string, bytes or URLSearchParams, not ${sortOf(body)}`);
}

export class Headers {
  /** @type {Map<string, string>} */
  #values = new Map();

  /** @param {HeadersInit} given */
  constructor(given = {}) {
    for (const [name, value] of Symbol.iterator in given ? given : Object.entries(given)) this.append(name, value);
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(name.toLowerCase()) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(name.toLowerCase());
  }

  /** @type {(name: string, value: string) => void} */
  set(name, value) {
    this.#values.set(name.toLowerCase(), String(value));
  }

  /** @type {(name: string, value: string) => void} */
  append(name, value) {
    this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value);
  }

  /** @param {string} name */
  delete(name) {
    this.#values.delete(name.toLowerCase());
  }

  /** @param {(value: string, name: string) => void} visit */
  forEach(visit) {
    this.#values.forEach((value, name) => visit(value, name));
  }

  entries() {
    return this.#values.entries();
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

class Response {
  #body;

  /** @param {wit.Response} response */
  constructor({ status, headers, body }) {
    this.status = status;
    this.ok = status >= 200 && status < 300;
    this.headers = new Headers(headers.map(({ name, value }) => /** @type {[string, string]} */ ([name, value])));
    this.#body = new Uint8Array(body);
  }

  async bytes() {
    return this.#body;
  }

  async arrayBuffer() {
    return this.#body.buffer;
  }

  async text() {
    return new TextDecoder().decode(this.#body);
  }

  async json() {
    return parseJson(await this.text());
  }
}
