// `Date` has only milliseconds, and a `timestamp` has microseconds.

export class Timestamp {
  /** @param {bigint} micros */
  constructor(micros) {
    if (typeof micros !== "bigint" || BigInt.asIntN(64, micros) !== micros) {
      throw new TypeError("a Timestamp is a bigint of microseconds, within 64 bits; `Timestamp.from` takes a Date");
    }
    this.micros = micros;
  }

  /** @param {Timestamp | Date | number} time */
  static from(time) {
    if (time instanceof Timestamp) return time;
    return new Timestamp(toMicros(time instanceof Date ? time.getTime() : time));
  }

  get millis() {
    return Number((this.micros - oddMicros(this.micros)) / 1000n);
  }

  /** @param {number} milliseconds */
  plus(milliseconds) {
    return new Timestamp(this.micros + toMicros(milliseconds));
  }

  /** @param {number} milliseconds */
  minus(milliseconds) {
    return new Timestamp(this.micros - toMicros(milliseconds));
  }

  /** @param {Timestamp} other */
  equals(other) {
    return this.micros === other.micros;
  }

  toDate() {
    return new Date(this.millis);
  }

  toString() {
    return `${this.toDate().toISOString().slice(0, -1)}${String(oddMicros(this.micros)).padStart(3, "0")}Z`;
  }

  toJSON() {
    return this.toString();
  }

  valueOf() {
    return this.micros;
  }
}

/** @param {bigint} micros */
function oddMicros(micros) {
  return ((micros % 1000n) + 1000n) % 1000n;
}

/** @param {number} milliseconds */
function toMicros(milliseconds) {
  if (!Number.isFinite(milliseconds)) throw new TypeError("a time must be a finite number of milliseconds");
  const whole = Math.floor(milliseconds);
  return BigInt(whole) * 1000n + BigInt(Math.round((milliseconds - whole) * 1000));
}
