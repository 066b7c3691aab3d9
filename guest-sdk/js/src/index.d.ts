/** Spouts, bolts, aggregators and sinks for Arashi. A plugin offers those that its entry module exports. */

export type * from "./types/data.js";
export type * from "./types/setup.js";
export { Timestamp } from "./types/data.js";
export * from "./types/kinds.js";

import type { Timestamp } from "./types/data.js";

/** This tuple can never succeed, and becomes a dead letter at once. So does one that meets any other exception. */
export class Invalid extends Error {}
/** It may succeed next time. Spends one of the topology's `max-attempts`. */
export class Retry extends Error {}
/** Something outside is down. The host waits and tries again, spending no attempt. */
export class Unavailable extends Error {}
/** Nothing can succeed. The topology halts. */
export class Fatal extends Error {}

/** The time of day on the topology's clock, which `arashi test` controls. `Date` is always the real one. */
export function now(): Timestamp;

/** A metric's name has up to 64 characters of `a-z`, `0-9` and `_`. */
export function counter(name: string): { add(amount?: number | bigint): void };
/** A component's gauge is the sum of its tasks'. */
export function gauge(name: string): { set(value: number | bigint): void };
export function histogram(name: string): { observe(value: number | bigint): void };
