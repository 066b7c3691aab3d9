import { bolt } from "arashi";

/** Emits each word of a line, in lower case. */
export const split = bolt({
  reads: { line: "text" },
  create(setup) {
    const { "min-length": minLength } = setup.config({ "min-length": "safe-int" }, { "min-length": 1 });
    const words = setup.stream("default", { word: "text" });
    return {
      execute({ line }) {
        for (const word of line.toLowerCase().match(/\S+/g) ?? []) {
          if ([...word].length >= minLength) words.emit({ word });
        }
      },
    };
  },
});

/** Emits how often each word has been seen so far. The host keeps `total` for each word. */
export const count = bolt({
  reads: { word: "text" },
  key: ["word"],
  create(setup) {
    const total = setup.value("total", "int");
    const counts = setup.stream("default", { word: "text", count: "int" });
    return {
      execute({ word }) {
        const count = (total.get() ?? 0n) + 1n;
        total.set(count);
        counts.emit({ word, count });
      },
    };
  },
});
