import type { Fields, FieldType, Json, Subscription, Task, Timestamp, Tuple, Value } from "./data.js";
import type { Setup, Timer } from "./setup.js";

/** Something for the entry module to export. Topologies know `randomWords` as `PLUGIN/random-words`. */
export interface Export {
  readonly kind: "spout" | "bolt" | "aggregator" | "sink";
}

/** A promise is awaited. Anything else is ignored. */
type Done = unknown;

interface Definition<F extends Fields, Methods> {
  /** The fields that it reads. Without it, a tuple has every field of whichever input it came on. */
  reads?: F;
  /** Also runs when a topology is checked, so it must ask for the same things given the same config. */
  create(setup: Setup): Methods;
}

interface Keyed<Name> {
  /** The fields that state is keyed by. Without it, the key is whatever the inputs are grouped by. */
  key?: readonly Name[];
}

type KeyOf<F extends Fields, Name extends keyof F> = Tuple<[Name] extends [never] ? Fields : Pick<F, Name>>;

interface Opens {
  /** Called once in a running task, before anything else. */
  open?(task: Task): Done;
}

/** The circumstances of the tuple, window, timer or tick that a bolt is handling. */
export interface Context<Key = Tuple<Fields>> {
  readonly task: Task;
  /** The stream that the tuple came on. */
  readonly input: Subscription;
  /** The tuple's row in the batch that `beforeBatch` last got. */
  readonly row: number;
  /** The current key, for a bolt that has state, timers or windows. */
  readonly key: Key;
  readonly eventTime: Timestamp | null;
  /** How far event time has got. A tuple that is older is late. */
  readonly watermark: Timestamp | null;
  /** The time of day when the host began this call, which may have many tuples. */
  readonly now: Timestamp;
  /** The newest epoch that this call has tuples of. */
  readonly epoch: bigint;
  /** Whether as much has been emitted as the host wants from one call. */
  readonly isFull: boolean;
  /** In `tick` or `finish`, asks for another such call once what was emitted has been sent on. */
  callAgain(): void;
}

/** The tuples of one call, all from one input. */
export interface Batch<T> extends Iterable<T> {
  readonly length: number;
  get(row: number): T;
  column<Name extends keyof T>(name: Name): T[Name][];
}

/** When a method throws, what it emitted, wrote to state, set, held or acked is undone. */
export interface Bolt<T, Key> extends Opens {
  /** The tuple is acked when this returns, unless it is held. */
  execute(tuple: T, context: Context<Key>): Done;
  /** Sees a whole batch first, for work that is cheaper in bulk. It cannot emit or use state. */
  beforeBatch?(batch: Batch<T>, context: Context<Key>): Done;
  timer?(timer: Timer, context: Context<Key>): Done;
  /** Called for each key that has state, before `tick`. */
  tickKey?(context: Context<Key>): Done;
  /** Called as often as the component's `tick:` says. */
  tick?(context: Context<Key>): Done;
  /** Called for each key that has state, before `finish`. */
  finishKey?(context: Context<Key>): Done;
  /** Called when the input is over. */
  finish?(context: Context<Key>): Done;
}

/** A step that turns tuples into tuples. In a pipeline it serves as a function or a filter. */
export function bolt<const F extends Fields = Fields, Name extends keyof F = never>(
  definition: Definition<F, Bolt<Tuple<F>, KeyOf<F, Name>>> & Keyed<Name>,
): Export;

/** The contents of one window of one key. */
export interface Window<T> {
  readonly tuples: T[];
  /** When a window of time starts. */
  readonly start: Timestamp;
  /** When a window of time ends. That moment is not in it. */
  readonly end: Timestamp;
  /** For a window of count, its positions among the key's tuples. For one of time, its microseconds. */
  readonly bounds: readonly [start: bigint, end: bigint];
  /** The event time of the tuple at `index`, if its stream has one. */
  time(index: number): Timestamp | null;
  input(index: number): Subscription;
}

export interface WindowBolt<T, Key> extends Opens {
  execute(window: Window<T>, context: Context<Key>): Done;
}

/** A bolt that gets whole windows, as the topology's `window:` cuts them. */
export function windowBolt<const F extends Fields = Fields, Name extends keyof F = never>(
  definition: Definition<F, WindowBolt<Tuple<F>, KeyOf<F, Name>>> & Keyed<Name>,
): Export;

/** One request for tuples from one partition. */
export interface Poll<Position> {
  readonly task: Task;
  readonly partition: string;
  /** About how many tuples the host wants, at most. Never zero. */
  readonly maxRows: number;
  /** How far the partition has been read. Move it past what is emitted. It is stored as JSON with each commit. */
  position: Position;
  /** Makes a dead letter of a record that cannot become a tuple. `place` is for people, such as `offset 7`. */
  reject(place: string, content: string, reason: string): void;
}

/** When a partition should be read again. */
export interface Next {
  readonly waitMs: number;
}

export const Next: {
  readonly now: Next;
  /** The partition has ended. */
  readonly never: Next;
  after(milliseconds: number): Next;
};

export interface Spout<Position> extends Opens {
  /** Every partition of the input, the same for each task. The default is one for each task. */
  partitions?(task: Task): Iterable<string> | Promise<Iterable<string>>;
  /** Emits what is ready in one partition, without waiting. */
  next(poll: Poll<Position>): Next | Promise<Next>;
  /** A tuple that was emitted with an id was fully processed, and its effects are committed. */
  ack?(partition: string, id: string): Done;
  /** The host has given up on such a tuple. Replaying is the host's job, and is over by now. */
  fail?(partition: string, id: string, reason: string): Done;
}

/** A source of tuples. Its input is one or more named partitions, each read by one task. */
export function spout<Position = Json>(definition: {
  /** The position of a partition that has not been read. The default is null. */
  start?: Position;
  /** It cannot go back to a position, so users are told that it cannot resume after a crash. */
  cannotRewind?: boolean;
  create(setup: Setup): Spout<NoInfer<Position>>;
}): Export;

/** Under `exactly-once`, a tuple that is delivered again has the same series and number. */
export interface Delivery {
  readonly series: string;
  readonly number: bigint;
  readonly input: Subscription;
  readonly task: Task;
}

export interface Sink<T> extends Opens {
  /** Sends a tuple, or keeps it for `flush`. */
  write(tuple: T, delivery: Delivery): Done;
  /** Ends each batch. After an exception the whole batch is written again, so drop what was kept of it. */
  flush?(): Done;
}

/** The end of a stream, where tuples leave for another system. */
export function sink<const F extends Fields = Fields>(definition: Definition<F, Sink<Tuple<F>>>): Export;

type Result<R> = R extends FieldType ? Value<R> : R extends Fields ? Tuple<R> : never;

interface Gives<R> {
  /** The result's fields, or the type of its one field, `value`. */
  gives: R;
}

export interface Combiner<T, V> {
  /** The value of one tuple. */
  init(tuple: T): V;
  /** The value of two groups together. It must be associative and commutative. */
  combine(left: V, right: V): V;
  /** The value of a group with no tuples. */
  zero(): V;
}

/** Turns each tuple into a value, and combines the values in any grouping. It runs before the shuffle. */
export function combiner<const R extends FieldType | Fields, const F extends Fields = Fields>(
  definition: Definition<F, Combiner<Tuple<F>, Result<R>>> & Gives<R>,
): Export;

export interface Reducer<T, V> {
  /** The value before any tuple. */
  init(): V;
  reduce(value: V, tuple: T): V;
}

/** Folds a group's tuples into a value, one at a time and in order. */
export function reducer<const R extends FieldType | Fields, const F extends Fields = Fields>(
  definition: Definition<F, Reducer<Tuple<F>, Result<R>>> & Gives<R>,
): Export;

export interface Aggregator<T, A> {
  /** Returns the accumulator, changed or new. */
  add(accumulator: A, tuple: T): A;
  /** With this, it can run before the shuffle. */
  merge?(accumulator: A, other: A): A;
  /** Emits the group's result on the one stream that `create` has declared. */
  complete(accumulator: A): void;
}

/** Folds each group of tuples into an accumulator, and then into result tuples. */
export function aggregator<A, const F extends Fields = Fields>(
  definition: Definition<F, Aggregator<Tuple<F>, NoInfer<A>>> & {
    /** The accumulator of a group with no tuples. Each group gets a copy. */
    start: A;
    /** `complete` may emit more than one tuple. */
    manyRows?: boolean;
  },
): Export;

export {};
