import type { Fields, FieldType, NewTuple, NewValue, Timestamp, TypeName, Value } from "./data.js";

/** Declares what an export needs. It works only during `create`. */
export interface Setup {
  /** Reads the component's `config`. A key is required unless it is nullable or has a default. Others are refused. */
  config<const C extends Record<string, ConfigType>>(keys: C, defaults?: NoInfer<ConfigDefaults<C>>): Config<C>;
  stream<const F extends Fields>(name: string, fields: F): Stream<F>;
  /** A stream for `grouping: direct`. */
  directStream<const F extends Fields>(name: string, fields: F): DirectStream<F>;
  /** One value for each key. */
  value<T extends TypeName>(name: string, type: T, options?: StateOptions): ValueState<T>;
  /** An ordered map for each key. It stays in the host, so it may be of any size. */
  map<K extends SubKeyType, T extends TypeName>(name: string, key: K, type: T, options?: StateOptions): MapState<K, T>;
  /** Reads a pipeline's `state:`, or a bolt's `COMPONENT/STATE`, as of the last commit. */
  lookup<const K extends LookupKey, T extends TypeName>(state: string, key: K, type: T): Lookup<K, T>;
  timers(): Timers;
  /** Declares that the bolt holds tuples, which rules out `exactly-once`. */
  holder(): Holder;
}

/** `safe-int` is an integer as a `number`. A list gives the texts to choose from. */
export type ConfigType = `${"bool" | "int" | "safe-int" | "float" | "text" | "json"}${"" | "?"}` | readonly string[];

type ConfigValue<T> = T extends readonly (infer Choice)[]
  ? Choice
  : T extends FieldType
    ? Value<T>
    : T extends "safe-int"
      ? number
      : number | null;

export type Config<C> = { -readonly [Key in keyof C]: ConfigValue<C[Key]> };
type ConfigDefaults<C> = Partial<Config<C>>;

export interface Stream<F extends Fields> {
  /** Emits a tuple, anchored to the one being handled and with its event time. */
  emit(tuple: NewTuple<F>): void;
  /** Emits a tuple that belongs to no tree: nothing is replayed if it fails. */
  emitUnanchored(tuple: NewTuple<F>): void;
  /** Emits a tuple anchored to these and no others. */
  emitAnchored(anchors: Iterable<Held>, tuple: NewTuple<F>): void;
  /** From a spout, emits a tuple whose fate `ack` or `fail` is told under `id`. */
  emitWithId(id: string, tuple: NewTuple<F>): void;
}

export interface DirectStream<F extends Fields> {
  /** The components that read it. Empty until the task is open. */
  readonly subscribers: readonly Subscriber[];
  emit(target: Target, tuple: NewTuple<F>): void;
  emitUnanchored(target: Target, tuple: NewTuple<F>): void;
  emitAnchored(target: Target, anchors: Iterable<Held>, tuple: NewTuple<F>): void;
  emitWithId(target: Target, id: string, tuple: NewTuple<F>): void;
}

export interface Subscriber {
  readonly component: string;
  readonly tasks: number;
  task(index: number | bigint): Target;
}

/** One task that reads a direct stream. */
export interface Target {
  readonly target: number;
}

export interface StateOptions {
  /** Raise it from 1 when stored values change their meaning. The host refuses state of another version. */
  version?: number;
  /** A value, or an entry of a map, vanishes this long after it was last written. */
  expiresAfterMs?: number;
}

/** The current key's value. Reading gives a copy, so a change counts only once it is `set`. */
export interface ValueState<T extends TypeName> {
  get(): Value<T> | undefined;
  set(value: NewValue<T>): void;
  clear(): void;
  /** Removes the value and returns it. */
  take(): Value<T> | undefined;
}

export type SubKeyType = "bool" | "int" | "text" | "bytes" | "timestamp";

/** An end that is left out, or null, is unbounded. */
export interface Range<K> {
  from?: K | null;
  after?: K | null;
  through?: K | null;
  before?: K | null;
}

/** The current key's map. It is walked in order, and may be changed meanwhile. */
export interface MapState<K extends SubKeyType, T extends TypeName> extends Iterable<[Value<K>, Value<T>]> {
  get(key: NewValue<K>): Value<T> | undefined;
  has(key: NewValue<K>): boolean;
  set(key: NewValue<K>, value: NewValue<T>): void;
  delete(key: NewValue<K>): void;
  clear(): void;
  entries(range?: Range<NewValue<K>>): IterableIterator<[Value<K>, Value<T>]>;
}

/** The type of the state's key, or a list of them for a key of several fields. */
export type LookupKey = FieldType | readonly FieldType[];

type KeyValue<K> = K extends FieldType ? NewValue<K> : { readonly [Index in keyof K]: KeyValue<K[Index]> };

export interface Lookup<K extends LookupKey, T extends TypeName> {
  get(key: KeyValue<K>): Value<T> | undefined;
  /** Reads them all in one call to the host. */
  getMany(keys: Iterable<KeyValue<K>>): (Value<T> | undefined)[];
}

/** A key has at most one timer with the same clock, time and tag. */
export interface Timer {
  /** `processing` is the time of day, and `event` the watermark. */
  readonly clock: "processing" | "event";
  readonly at: Timestamp;
  readonly tag: number;
}

export interface NewTimer {
  clock: Timer["clock"];
  at: Timestamp | Date;
  /** Tells apart timers with different purposes. The default is 0. */
  tag?: number;
}

/** The current key's timers. They are stored with its state. */
export interface Timers {
  set(timer: NewTimer): void;
  cancel(timer: NewTimer): void;
}

export interface Holder {
  /** Keeps the tuple being executed from being acked when `execute` returns. */
  hold(): Held;
}

/** A tuple whose tree stays open. Unless it is acked or failed within the topology's `timeout`, it is replayed. */
export interface Held {
  ack(): void;
  /** Fails it, as if `execute` had thrown `error`. */
  fail(error: Error): void;
  /** Starts its timeout again. */
  extend(): void;
}

export {};
