// What a call has written to one key's map.

/** @import { Cell } from "../data/codecs.js" */

/**
 * Stands for a sub-key, so that `<` and `===` agree with the host's order.
 * @typedef {string | number | bigint} Rank
 */

/** @typedef {{ rank: Rank, subKey: Cell, value: Cell }} Entry A null value is a removal. */

/** @type {Record<string, (cell: Cell) => Rank>} */
export const RANKS = {
  bool: (cell) => cell,
  int: (cell) => cell,
  text: rankText,
  bytes: (cell) => Array.from(cell, (byte) => String.fromCharCode(Number(byte))).join(""),
  timestamp: (cell) => cell,
};

/**
 * The host orders text by code point. In UTF-16 the surrogates come too early for that, so they are moved last.
 * @param {string} text
 */
function rankText(text) {
  return text.toWellFormed().replace(/[\ud800-\uffff]/g, (unit) => {
    const code = unit.charCodeAt(0);
    return String.fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
  });
}

export class Overlay {
  /** @type {Map<Rank, Entry>} */
  entries = new Map();
  /** @type {Rank[] | undefined} Kept only once there has been a scan. */
  #order;

  /** @param {boolean} isCleared Whether the host's entries are gone. */
  constructor(isCleared) {
    this.isCleared = isCleared;
  }

  /**
   * @param {Rank} rank
   * @param {Entry | undefined} entry With none, the write is forgotten.
   */
  put(rank, entry) {
    const order = this.#order;
    if (!entry) order?.splice(search(order, rank, true), 1);
    else if (order && !this.entries.has(rank)) order.splice(search(order, rank, true), 0, rank);
    if (entry) this.entries.set(rank, entry);
    else this.entries.delete(rank);
  }

  /**
   * The first entry from some place on.
   * @param {{ rank: Rank, isIncluded: boolean } | undefined} start
   */
  first(start) {
    this.#order ??= [...this.entries.keys()].sort((left, right) => (left < right ? -1 : 1));
    return this.entries.get(this.#order[start ? search(this.#order, start.rank, start.isIncluded) : 0]);
  }
}

/**
 * @param {Rank[]} order
 * @param {Rank} rank
 * @param {boolean} isIncluded
 */
function search(order, rank, isIncluded) {
  let low = 0;
  for (let high = order.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (order[middle] < rank || (!isIncluded && order[middle] === rank)) low = middle + 1;
    else high = middle;
  }
  return low;
}
