// The streams that an export emits on.

import { writeColumn } from "./data/codecs.js";
import { codecOfField, compileWriter } from "./data/tuples.js";
import { Misuse } from "./errors.js";
import { Held } from "./hold.js";

/** @import { Cell } from "./data/codecs.js" */
/** @import { DirectStream, Field, Fields, Stream, Subscriber, Target } from "./index.js" */
/** @import { Cursor } from "./transaction.js" */
/** @import * as wit from "./wit.js" */

/** The tuples emitted on one stream during a call. */
export class Outlet {
  /** @type {number[]} */
  parents = [];
  /** @type {wit.Output["anchors"]} */
  anchors = [];
  /** @type {number[]} */
  targets = [];
  /** @type {string[]} With holes for the rows that have none. */
  ids = [];
  /** @type {Subscriber[]} */
  subscribers = [];
  takesIds = false;

  /**
   * @param {number} stream
   * @param {Field[]} fields
   * @param {Cursor} cursor
   */
  constructor(stream, fields, cursor) {
    this.stream = stream;
    this.cursor = cursor;
    this.codecs = fields.map(codecOfField);
    /** @type {Cell[][]} */
    this.columns = fields.map(() => []);
    this.emit = compileWriter(fields, this.columns, this.parents, cursor);
  }

  /** @param {wit.Subscriber[]} subscribers */
  connect(subscribers) {
    this.subscribers.push(...subscribers.filter(({ stream }) => stream === this.stream).map(toSubscriber));
  }

  /** @returns {wit.Output} */
  take() {
    const columns = this.codecs.map((codec, n) => writeColumn(codec, this.columns[n]));
    const output = {
      stream: this.stream,
      tuples: { rows: this.parents.length, columns },
      parents: new Uint32Array(this.parents),
      anchors: this.anchors.splice(0),
      targets: new Uint32Array(this.targets),
    };
    this.truncate(0);
    return output;
  }

  /** @param {number} rows */
  truncate(rows) {
    for (const cells of [...this.columns, this.parents, this.targets, this.ids]) {
      if (cells.length > rows) cells.length = rows;
    }
    while ((this.anchors.at(-1)?.row ?? -1) >= rows) this.anchors.pop();
  }

  /** @param {number} item */
  undo(item) {
    let rows = this.parents.length;
    while (rows > 0 && this.parents[rows - 1] === item) rows--;
    this.truncate(rows);
  }

  /** @param {wit.Effects} effects */
  end(effects) {
    if (this.parents.length > 0) effects.outputs.push(this.take());
  }
}

/**
 * @param {Outlet} outlet
 * @returns {Stream<Fields>}
 */
export function streamOf(outlet) {
  const { emit, parents, cursor } = outlet;

  /** @type {Stream<Fields>["emitAnchored"]} */
  const emitAnchored = (anchors, tuple) => {
    const tuples = BigUint64Array.from(anchors, (held) => {
      if (held instanceof Held) return held.id;
      throw new Misuse("an anchor must be what `hold` has returned");
    });
    emit(tuple);
    outlet.anchors.push({ row: parents.length - 1, tuples });
    cursor.budget -= 16 + tuples.byteLength;
  };

  return {
    emit,
    emitAnchored,
    emitUnanchored: (tuple) => emitAnchored([], tuple),
    emitWithId(id, tuple) {
      if (!outlet.takesIds) throw new Misuse("only a spout that has `ack` or `fail` can use `emitWithId`");
      if (typeof id !== "string" || id === "") throw new Misuse("a tuple's id must be a string that is not empty");
      emit(tuple);
      outlet.ids[parents.length - 1] = id;
    },
  };
}

/**
 * @param {Outlet} outlet
 * @returns {DirectStream<Fields>}
 */
export function directStreamOf(outlet) {
  const stream = streamOf(outlet);

  /**
   * @template {unknown[]} Rest
   * @param {(...rest: Rest) => void} emit
   * @returns {(target: Target, ...rest: Rest) => void}
   */
  const aimed =
    (emit) =>
    (target, ...rest) => {
      if (!(target instanceof Aim)) {
        throw new Misuse("a direct stream takes a target first, such as `stream.subscribers[0].task(2)`");
      }
      emit(...rest);
      outlet.targets.push(target.target);
    };

  return {
    subscribers: outlet.subscribers,
    emit: aimed(stream.emit),
    emitUnanchored: aimed(stream.emitUnanchored),
    emitAnchored: aimed(stream.emitAnchored),
    emitWithId: aimed(stream.emitWithId),
  };
}

class Aim {
  /** @param {number} target */
  constructor(target) {
    this.target = target;
  }
}

/**
 * @param {wit.Subscriber} subscriber
 * @returns {Subscriber}
 */
function toSubscriber({ component, firstTarget, tasks }) {
  const targets = Array.from({ length: tasks }, (_, index) => new Aim(firstTarget + index));
  return {
    component,
    tasks,
    task(index) {
      const target = targets[Number(index)];
      if (target) return target;
      throw new RangeError(`\`${component}\` has ${tasks} tasks, so none with the index ${index}`);
    },
  };
}
