/** The WIT's types, as componentize-js presents them. */

import type { Field, Task as PublicTask } from "./index.js";

export interface Column {
  validity: Uint8Array;
  offsets: Uint32Array;
  data: Uint8Array;
}

export interface Batch {
  rows: number;
  columns: Column[];
}

export interface Failure {
  kind: "invalid" | "retry" | "unavailable" | "fatal";
  message: string;
}

export interface Subscriber {
  stream: number;
  component: string;
  firstTarget: number;
  tasks: number;
}

export interface Task extends PublicTask {
  config: string;
  subscribers: Subscriber[];
}

export interface Description {
  reads?: Field[];
  key?: number[];
  streams: { name: string; fields: Field[]; direct: boolean }[];
  states: { name: string; type: string; subKey?: string; version: number; expiryMs?: bigint }[];
  lookups: { state: string; key: string[]; type: string }[];
  features: string[];
}

export interface Timer {
  clock: "processing" | "event";
  at: bigint;
  tag: number;
}

export interface Windows {
  windows: { start: bigint; end: bigint; rows: number }[];
  batch: Batch;
  inputs: Uint32Array;
  times: BigInt64Array;
}

export interface Keys {
  distinct: Batch;
  indices: Uint32Array;
  values: Column[];
}

export interface Call {
  event:
    | { tag: "tuples"; val: { input: number; batch: Batch; times: BigInt64Array; firstId: bigint } }
    | { tag: "windows"; val: Windows }
    | { tag: "timers"; val: Timer[] }
    | { tag: "tick-keys" | "tick" | "finish-keys" | "finish" };
  keys?: Keys;
  now: bigint;
  watermark?: bigint;
  epoch: bigint;
  outputBudget: number;
}

export interface Output {
  stream: number;
  tuples: Batch;
  parents: Uint32Array;
  anchors: { row: number; tuples: BigUint64Array }[];
  targets: Uint32Array;
}

export interface Progress {
  consumed: number;
  failures: { row: number; error: Failure }[];
}

export type HoldAction = { tag: "hold" | "ack" | "extend" } | { tag: "fail"; val: Failure };

export interface Effects extends Progress {
  outputs: Output[];
  values: { state: number; keys: Uint32Array; values: Column }[];
  maps: { state: number; cleared: Uint32Array; keys: Uint32Array; subKeys: Column; values: Column }[];
  timers: { key: number; timer: Timer; set: boolean }[];
  holds: { tuple: bigint; action: HoldAction }[];
  again: boolean;
}

export interface Position {
  partition: string;
  at: Uint8Array;
}

export interface Chunk {
  partition: string;
  position: Uint8Array;
  outputs: { stream: number; tuples: Batch; targets: Uint32Array; ids?: Column }[];
  rejects: { place: string; content: string; reason: string }[];
}

export interface Polled {
  chunks: Chunk[];
  resume: { tag: "now" | "never" } | { tag: "after-us"; val: bigint };
}

export interface Verdict {
  partition: string;
  ids: Column;
  failure?: string;
}

export type Bound = { tag: "unbounded" } | { tag: "included" | "excluded"; val: Column };
export type Level = "debug" | "info" | "warn" | "error";

export interface Header {
  name: string;
  value: string;
}

export interface Request {
  method: string;
  url: string;
  headers: Header[];
  body: Uint8Array;
  timeoutMs?: number;
}

export interface Response {
  status: number;
  headers: Header[];
  body: Uint8Array;
}

export interface Imports {
  log(level: Level, message: string): void;
  now(): bigint;
  monotonicNs(): bigint;
  getEntries(state: number, keys: Uint32Array, subKeys: Column): Column;
  scanEntries(
    state: number,
    key: number,
    start: Bound,
    end: Bound,
    limit: number,
  ): { rows: number; subKeys: Column; values: Column; more: boolean };
  lookup(index: number, keys: Batch): Column;
  /** Throws an error whose `payload` is a `Failure`. */
  send(request: Request): Response;
  add(name: string, amount: number): void;
  set(name: string, value: number): void;
  observe(name: string, values: Float64Array): void;
}
