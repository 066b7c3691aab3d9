import { bolt } from "arashi";

export const count = bolt({
  reads: { word: "text" },
  key: ["word"],
  create(setup) {
    const { emit } = setup.config({ emit: ["running", "totals"] }, { emit: "running" });
    const total = setup.value("count", "int");
    const out = setup.stream("default", { word: "text", count: "int" });
    return {
      execute({ word }) {
        const count = (total.get() ?? 0n) + 1n;
        total.set(count);
        if (emit === "running") out.emit({ word, count });
      },
      finishKey: emit === "totals" ? ({ key }) => out.emit({ word: key.word, count: total.get() ?? 0n }) : undefined,
    };
  },
});

export const look = bolt({
  reads: { word: "text" },
  create(setup) {
    const counts = setup.lookup(setup.config({ state: "text" }).state, "text", "int");
    const out = setup.stream("default", { word: "text", count: "int?" });
    let found: (bigint | undefined)[] = [];
    return {
      beforeBatch(batch) {
        found = counts.getMany(batch.column("word"));
      },
      execute: ({ word }, { row }) => out.emit({ word, count: found[row] }),
    };
  },
});

export const ticker = bolt({
  reads: { word: "text" },
  key: ["word"],
  create(setup) {
    const count = setup.value("count", "int");
    const out = setup.stream("default", { word: "text?", count: "int" });
    let finishes = 0;
    return {
      execute: () => count.set((count.get() ?? 0n) + 1n),
      tickKey: ({ key }) => out.emit({ word: key.word, count: count.take() ?? 0n }),
      tick: () => out.emit({ word: null, count: -1 }),
      finish(context) {
        out.emit({ word: null, count: finishes++ });
        if (finishes < 3) context.callAgain();
      },
    };
  },
});
