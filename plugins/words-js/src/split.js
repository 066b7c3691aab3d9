import { bolt } from "arashi";

/** Emits each word of a text, split at ASCII whitespace. */
export const split = bolt({
  reads: { line: "text" },
  create(setup) {
    const words = setup.stream("default", { word: "text" });
    return {
      execute({ line }) {
        // In this engine, `split` and `forEach` are several times quicker than `match` and `for…of`.
        const pieces = line.replace(/[\t\n\f\r]/g, " ").split(" ");
        pieces.forEach((word) => word && words.emit({ word }));
      },
    };
  },
});
