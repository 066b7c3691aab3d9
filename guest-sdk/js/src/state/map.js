// An ordered map for each key. It stays in the host, and a call's writes are laid over it.

import { codecOf, readColumn, writeColumn } from "../data/codecs.js";
import { Misuse, list, refuseUnknown } from "../errors.js";
import { host } from "../host.js";
import { Changes } from "../transaction.js";
import { Overlay, RANKS } from "./overlay.js";

/** @import { Cell } from "../data/codecs.js" */
/** @import { MapState, Range, SubKeyType, TypeName } from "../index.js" */
/** @import { Wiring } from "../transaction.js" */
/** @import { Bound } from "../wit.js" */
/** @import { Entry, Rank } from "./overlay.js" */

/** @typedef {{ subKey: Cell, rank: Rank, isIncluded: boolean } | undefined} End */

/** Many scans want only their first entry, so pages start small and double. */
const FIRST_PAGE_ENTRIES = 16;
const MAX_PAGE_ENTRIES = 1024;

/**
 * @param {Wiring} wiring
 * @param {number} state
 * @param {string} name
 * @param {string} subKeyType
 * @param {string} type
 * @returns {MapState<SubKeyType, TypeName>}
 */
export function newMapState({ cursor, journals }, state, name, subKeyType, type) {
  const [owner, subKeyOwner] = [`the state \`${name}\``, `a key of the state \`${name}\``];
  if (!Object.hasOwn(RANKS, subKeyType)) throw new Misuse(`${subKeyOwner} must be one of ${list(Object.keys(RANKS))}`);
  const [subKeys, values, rankOf] = [codecOf(subKeyType, subKeyOwner), codecOf(type, owner), RANKS[subKeyType]];

  /** @type {Map<number, Overlay>} */
  let overlays = new Map();
  /** @type {Changes<() => void>} */
  const undoing = new Changes();

  journals.push({
    undo: (item) => undoing.undo(item).forEach((undo) => undo()),
    end(effects) {
      const byKey = [...overlays];
      const cleared = byKey.filter(([, overlay]) => overlay.isCleared).map(([key]) => key);
      const keys = byKey.flatMap(([key, overlay]) => new Array(overlay.entries.size).fill(key));
      const written = byKey.flatMap(([, overlay]) => [...overlay.entries.values()]);
      overlays = new Map();
      undoing.drain();
      if (cleared.length + keys.length === 0) return;
      const [subKeyCells, valueCells] = [written.map(({ subKey }) => subKey), written.map(({ value }) => value)];
      effects.maps.push({
        state,
        cleared: new Uint32Array(cleared),
        keys: new Uint32Array(keys),
        subKeys: writeColumn(subKeys, subKeyCells),
        values: writeColumn(values, valueCells),
      });
    },
  });

  /** @param {number} key */
  function overlayOf(key) {
    let overlay = overlays.get(key);
    if (!overlay) overlays.set(key, (overlay = new Overlay(false)));
    return overlay;
  }

  /** @param {unknown} given */
  function read(given) {
    const key = cursor.key ?? cursor.noKey();
    const subKey = subKeys.toCell(given, subKeyOwner);
    const { entries, isCleared } = overlayOf(key);
    const entry = entries.get(rankOf(subKey));
    if (entry || isCleared) return entry?.value ?? null;
    return readColumn(values, host().getEntries(state, Uint32Array.of(key), writeColumn(subKeys, [subKey])), 1)[0];
  }

  /** @type {(given: unknown, value: Cell) => void} */
  function write(given, value) {
    const overlay = overlayOf(cursor.key ?? cursor.noKey());
    const subKey = subKeys.toCell(given, subKeyOwner);
    const rank = rankOf(subKey);
    const before = overlay.entries.get(rank);
    overlay.put(rank, { rank, subKey, value });
    undoing.push(cursor.item, () => overlay.put(rank, before));
    cursor.budget -= 32 + (subKey.length ?? 0) + (value?.length ?? 0);
  }

  /** @type {(included: unknown, excluded: unknown) => End} */
  function toEnd(included, excluded) {
    const [isIncluded, isExcluded] = [included, excluded].map((given) => given !== undefined && given !== null);
    if (isIncluded && isExcluded) throw new Misuse("a range has `from` or `after`, and `through` or `before`");
    if (!isIncluded && !isExcluded) return undefined;
    const subKey = subKeys.toCell(included ?? excluded, subKeyOwner);
    return { subKey, rank: rankOf(subKey), isIncluded };
  }

  /** @type {(end: End) => Bound} */
  function toBound(end) {
    if (!end) return { tag: "unbounded" };
    return { tag: end.isIncluded ? "included" : "excluded", val: writeColumn(subKeys, [end.subKey]) };
  }

  /** @type {(key: number, start: End, end: End, limit: number) => { reversed: Entry[], more: boolean }} */
  function readPage(key, start, end, limit) {
    const page = host().scanEntries(state, key, toBound(start), toBound(end), limit);
    const cells = readColumn(values, page.values, page.rows);
    const toEntry = (/** @type {Cell} */ subKey, /** @type {number} */ row) => ({
      rank: rankOf(subKey),
      subKey,
      value: cells[row],
    });
    return { reversed: Array.from(readColumn(subKeys, page.subKeys, page.rows), toEntry).reverse(), more: page.more };
  }

  /**
   * Merges pages from the host with the call's own writes.
   * @param {Range<unknown>} range
   * @returns {Generator<[any, any]>}
   */
  function* entries(range = {}) {
    refuseUnknown(range, ["from", "after", "through", "before"], "the ends of a range");
    const [key, call] = [cursor.key ?? cursor.noKey(), overlays];
    const end = toEnd(range.through, range.before);
    let start = toEnd(range.from, range.after);
    let page = { reversed: /** @type {Entry[]} */ ([]), more: true };
    for (let limit = FIRST_PAGE_ENTRIES; ;) {
      if (cursor.key !== key || overlays !== call) throw new Misuse(`a walk of ${owner} has outlived its tuple`);
      const overlay = overlayOf(key);
      if (!overlay.isCleared && page.more && page.reversed.length === 0) {
        page = readPage(key, start, end, limit);
        limit = Math.min(2 * limit, MAX_PAGE_ENTRIES);
      }
      const stored = overlay.isCleared ? undefined : page.reversed.at(-1);
      const written = overlay.first(start);
      const entry = written && !(stored && stored.rank < written.rank) ? written : stored;
      if (!entry || (end && (end.isIncluded ? entry.rank > end.rank : entry.rank >= end.rank))) return;
      if (entry.rank === stored?.rank) page.reversed.pop();
      start = { subKey: entry.subKey, rank: entry.rank, isIncluded: false };
      if (entry.value !== null) yield [subKeys.fromCell(entry.subKey), values.fromCell(entry.value)];
    }
  }

  return {
    get(subKey) {
      const cell = read(subKey);
      return cell === null ? undefined : values.fromCell(cell);
    },
    has: (subKey) => read(subKey) !== null,
    set: (subKey, value) => write(subKey, values.toCell(value, owner)),
    delete: (subKey) => write(subKey, null),
    clear() {
      const key = cursor.key ?? cursor.noKey();
      const before = overlayOf(key);
      overlays.set(key, new Overlay(true));
      undoing.push(cursor.item, () => overlays.set(key, before));
    },
    entries,
    [Symbol.iterator]: () => entries(),
  };
}
