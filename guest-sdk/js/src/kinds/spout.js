// Spouts, and the sharing of their partitions among tasks and calls.

import { CODECS, writeColumn } from "../data/codecs.js";
import { parseJson } from "../data/json.js";
import { decodeTexts, fromUtf8, toUtf8 } from "../data/text.js";
import { Fatal, Misuse, sortOf } from "../errors.js";
import { host } from "../host.js";
import { settled } from "../promises.js";
import { create } from "../setup.js";
import { NO_ITEM } from "../transaction.js";

/** @import { Start } from "../define.js" */
/** @import { Poll, Task } from "../index.js" */
/** @import { Created } from "../setup.js" */
/** @import { Outlet } from "../stream.js" */
/** @import { Chunk, Polled, Position, Verdict } from "../wit.js" */

/**
 * @typedef {object} Partition
 * @property {string} name
 * @property {string} position As JSON. Each poll gets it from there, so a restart can give it nothing different.
 * @property {number} dueMs On the monotonic clock. It is infinite once the partition has ended.
 */

const MAX_WAIT_MS = 0xffffffff;

/** @type {Start} */
export function startSpout(definition, config) {
  const created = create(definition, config, ["next"], ["open", "partitions", "ack", "fail"]);
  const { methods, description, wiring } = created;
  if (definition.cannotRewind) description.features.push("cannot-rewind");
  if (methods.ack || methods.fail) {
    description.features.push("hears-acks");
    for (const outlet of wiring.outlets) outlet.takesIds = true;
  }
  return { ...created, drive: (task) => new SpoutDriver(created, task, definition.start ?? null) };
}

class SpoutDriver {
  /** @type {Partition[]} This task's, until they end. */
  partitions = [];

  /**
   * @param {Created} created
   * @param {Task} task
   * @param {unknown} start
   */
  constructor({ methods, wiring }, task, start) {
    this.methods = methods;
    this.wiring = wiring;
    this.task = task;
    this.start = start;
  }

  /** @param {Position[]} positions */
  async claim(positions) {
    const { methods, task } = this;
    const all = methods.partitions
      ? await settled(methods.partitions(task))
      : Array.from({ length: task.count }, (_, index) => index);
    const names = [...all].filter((_, index) => index % task.count === task.index).map(String);
    const stored = new Map(positions.map(({ partition, at }) => [partition, fromUtf8(at)]));
    this.partitions = names.map((name) => ({ name, position: stored.get(name) ?? encode(name, this.start), dueMs: 0 }));
    return names;
  }

  /**
   * @param {number} maxRows
   * @returns {Promise<Polled>}
   */
  async next(maxRows) {
    const nowMs = Number(host().monotonicNs() / 1000n) / 1000;
    const due = this.partitions.filter(({ dueMs }) => dueMs <= nowMs);
    const chunks = [];
    for (const partition of due) {
      const chunk = await this.poll(partition, Math.max(1, Math.ceil(maxRows / due.length)), nowMs);
      if (chunk) chunks.push(chunk);
    }
    this.partitions = this.partitions.filter(({ dueMs }) => dueMs < Infinity);
    const waitMs = this.partitions.reduce((soonest, { dueMs }) => Math.min(soonest, dueMs), Infinity) - nowMs;
    if (waitMs === Infinity) return { chunks, resume: { tag: "never" } };
    if (waitMs <= 0) return { chunks, resume: { tag: "now" } };
    return { chunks, resume: { tag: "after-us", val: BigInt(Math.ceil(Math.min(waitMs, MAX_WAIT_MS) * 1000)) } };
  }

  /**
   * @param {Partition} partition
   * @param {number} maxRows
   * @param {number} nowMs
   * @returns {Promise<Chunk | undefined>}
   */
  async poll(partition, maxRows, nowMs) {
    const { wiring, task } = this;
    /** @type {Chunk["rejects"]} */
    const rejects = [];
    /** @type {Poll<unknown>} */
    const poll = {
      task,
      partition: partition.name,
      maxRows,
      position: this.decode(partition),
      reject: (place, content, reason) =>
        void rejects.push({ place: String(place), content: String(content), reason: String(reason) }),
    };
    wiring.cursor.item = 0;
    const next = await settled(this.methods.next(poll));
    wiring.cursor.item = NO_ITEM;
    await wiring.conclude();
    if (!(next?.waitMs >= 0)) {
      throw new Misuse(`\`next\` must return \`Next.now\`, \`Next.after(ms)\` or \`Next.never\`, not ${sortOf(next)}`);
    }
    partition.dueMs = nowMs + next.waitMs;

    const outputs = wiring.outlets.filter((outlet) => outlet.parents.length > 0).map(takeOutput);
    const position = encode(partition.name, poll.position);
    if (outputs.length + rejects.length === 0 && position === partition.position) return undefined;
    partition.position = position;
    return { partition: partition.name, position: toUtf8(position), outputs, rejects };
  }

  /** @param {Partition} partition */
  decode({ name, position }) {
    try {
      const value = parseJson(position);
      return typeof this.start === "bigint" ? BigInt(String(value)) : value;
    } catch {
      throw new Fatal(`the position of partition \`${name}\` does not fit the spout's \`start\``);
    }
  }

  /** @param {Verdict[]} verdicts */
  async settle(verdicts) {
    const { methods, wiring } = this;
    for (const { partition, ids, failure } of verdicts) {
      for (const id of decodeTexts(ids, ids.offsets.length - 1)) {
        if (id === "") continue;
        const returned = failure === undefined ? methods.ack?.(partition, id) : methods.fail?.(partition, id, failure);
        if (returned !== undefined) await settled(returned);
      }
    }
    wiring.checkSilent("in `ack` or `fail`");
    await wiring.conclude();
  }
}

/** @param {Outlet} outlet */
function takeOutput(outlet) {
  const ids = outlet.takesIds ? outlet.parents.map((_, row) => outlet.ids[row] ?? "") : undefined;
  const { stream, tuples, targets } = outlet.take();
  return { stream, tuples, targets, ids: ids && writeColumn(CODECS.text, ids) };
}

/**
 * @param {string} partition
 * @param {unknown} position
 * @returns {string}
 */
function encode(partition, position) {
  return CODECS.json.toCell(position, `the position of partition \`${partition}\``);
}
