import { aggregator, combiner, reducer } from "arashi";

export const total = combiner({
  reads: { n: "int" },
  gives: "int",
  create: () => ({ init: ({ n }) => n, combine: (left, right) => left + right, zero: () => 0n }),
});

export const joined = reducer({
  reads: { word: "text" },
  gives: "text",
  create: () => ({ init: () => "", reduce: (text, { word }) => text + word }),
});

export const largest = aggregator({
  reads: { n: "int" },
  start: [] as bigint[],
  manyRows: true,
  create(setup) {
    const { keep } = setup.config({ keep: "safe-int" });
    const out = setup.stream("default", { rank: "int", n: "int" });
    const merge = (own: bigint[], other: bigint[]) => [...own, ...other].sort((a, b) => Number(b - a)).slice(0, keep);
    return {
      add: (own, { n }) => merge(own, [n]),
      merge,
      complete: (own) => own.forEach((n, index) => out.emit({ rank: index + 1, n })),
    };
  },
});
