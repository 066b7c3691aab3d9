// Only tsc reads this. It shows that types follow from what is declared, and that mistakes are refused.

import { aggregator, bolt, combiner, type Json, Next, spout, type Timestamp } from "../src/index.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Wanted>(): <Given>(value: Given, ...proof: Same<Given, Wanted> extends true ? [] : [never]) => void;

bolt({
  reads: { word: "text", n: "int?", at: "timestamp", doc: "json" },
  key: ["word"],
  create(setup) {
    const config = setup.config({ size: "safe-int", big: "int?", mode: ["a", "b"] }, { mode: "a" });
    is<number>()(config.size);
    is<bigint | null>()(config.big);
    is<"a" | "b">()(config.mode);
    // @ts-expect-error A default must fit its key.
    setup.config({ mode: ["a", "b"] }, { mode: "c" });

    const out = setup.stream("default", { word: "text", n: "int?" });
    const total = setup.value("total", "int");
    const slots = setup.map("slots", "timestamp", "float");
    const prices = setup.lookup("prices", ["text", "int"], "float");
    // @ts-expect-error There is no such type.
    setup.stream("other", { word: "string" });

    return {
      execute(tuple, context) {
        is<string>()(tuple.word);
        is<bigint | null>()(tuple.n);
        is<Timestamp>()(tuple.at);
        is<Json>()(tuple.doc);
        is<string>()(context.key.word);
        is<bigint | undefined>()(total.get());
        is<[Timestamp, number][]>()([...slots]);
        is<number | undefined>()(prices.get(["a", 1n]));
        out.emit({ word: "a" });
        // @ts-expect-error It is not in the key.
        void context.key.n;
        // @ts-expect-error A field that is not nullable is required.
        out.emit({ n: 1 });
        // @ts-expect-error A field has one type.
        out.emit({ word: 1 });
        // @ts-expect-error A misspelt field would be null.
        out.emit({ word: "a", m: 1 });
      },
    };
  },
});

// @ts-expect-error A key is made of fields that are read.
bolt({ reads: { word: "text" }, key: ["other"], create: () => ({ execute() {} }) });

spout({ start: { offset: 0 }, create: () => ({ next: (poll) => (is<number>()(poll.position.offset), Next.now) }) });

// @ts-expect-error An int is a bigint.
combiner({ gives: "int", create: () => ({ init: () => 1, combine: (a, b) => a + b, zero: () => 0n }) });

aggregator({
  reads: { word: "text" },
  start: new Set<string>(),
  create: () => ({ add: (seen, { word }) => seen.add(word), complete: (seen) => is<Set<string>>()(seen) }),
});
