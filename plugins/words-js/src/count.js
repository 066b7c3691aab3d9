import { bolt } from "arashi";

/** Counts each word in state. Emits the count so far for every tuple, or with `emit: totals` once at the end. */
export const count = bolt({
  reads: { word: "text" },
  key: ["word"],
  create(setup) {
    const { emit } = setup.config({ emit: ["running", "totals"] }, { emit: "running" });
    const total = setup.value("count", "int");
    const counts = setup.stream("default", { word: "text", count: "int" });
    return {
      execute({ word }) {
        const count = (total.get() ?? 0n) + 1n;
        total.set(count);
        if (emit === "running") counts.emit({ word, count });
      },
      finishKey: emit === "totals" ? ({ key }) => counts.emit({ word: key.word, count: total.get() ?? 0n }) : undefined,
    };
  },
});
