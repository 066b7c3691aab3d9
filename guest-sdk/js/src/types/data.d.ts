/** A moment, to the microsecond. Compare two with `<`, `>` and `equals`. */
export class Timestamp {
  /** From microseconds since 1970. */
  constructor(micros: bigint);
  /** From a date, or from milliseconds since 1970. */
  static from(time: Timestamp | Date | number): Timestamp;
  readonly micros: bigint;
  /** Rounded down. */
  readonly millis: number;
  plus(milliseconds: number): Timestamp;
  minus(milliseconds: number): Timestamp;
  equals(other: Timestamp): boolean;
  /** Drops the microseconds. */
  toDate(): Date;
  /** In ISO 8601, with six decimals. */
  toString(): string;
  toJSON(): string;
  valueOf(): bigint;
}

/** An integer beyond `Number.MAX_SAFE_INTEGER` is read as a `bigint`, and any other as a `number`. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

interface Reads {
  bool: boolean;
  int: bigint;
  float: number;
  text: string;
  bytes: Uint8Array;
  timestamp: Timestamp;
  json: Json;
}

interface Writes extends Omit<Reads, "int" | "timestamp" | "json"> {
  int: bigint | number;
  timestamp: Timestamp | Date;
  json: null | boolean | number | bigint | string | object;
}

export type TypeName = keyof Reads;
/** A question mark makes it nullable. */
export type FieldType = TypeName | `${TypeName}?`;
/** Names and types, in order. */
export type Fields = Record<string, FieldType>;

/** What reading a field or a state of this type gives. */
export type Value<T extends FieldType> = T extends `${infer Name extends TypeName}?`
  ? Reads[Name] | null
  : Reads[T & TypeName];

/** What can be written to a field or a state of this type. */
export type NewValue<T extends FieldType> = T extends `${infer Name extends TypeName}?`
  ? Writes[Name] | null | undefined
  : Writes[T & TypeName];

export type Tuple<F extends Fields> = { -readonly [Name in keyof F]: Value<F[Name]> };

type Nullable<F extends Fields> = { [Name in keyof F]: F[Name] extends TypeName ? never : Name }[keyof F];

/** A nullable field that is left out is null. */
export type NewTuple<F extends Fields> = { [Name in Exclude<keyof F, Nullable<F>>]: NewValue<F[Name]> } & {
  [Name in Nullable<F>]?: NewValue<F[Name]>;
};

export interface Field {
  readonly name: string;
  readonly type: string;
  readonly nullable: boolean;
}

/** One stream that a component reads. */
export interface Subscription {
  readonly component: string;
  readonly stream: string;
  readonly fields: readonly Field[];
}

/** One of the parallel copies of a component. */
export interface Task {
  readonly topology: string;
  readonly component: string;
  /** From 0 to `count - 1`. */
  readonly index: number;
  readonly count: number;
  readonly inputs: readonly Subscription[];
  /** The fields of the key that its state and timers belong to. */
  readonly key: readonly Field[];
}

export {};
