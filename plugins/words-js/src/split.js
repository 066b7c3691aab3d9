import { bolt } from "arashi";

const RARE_SPACE = /[\t\n\f\r]/;

/** Emits each word of a text, split at ASCII whitespace. */
export const split = bolt({
  reads: { line: "text" },
  create(setup) {
    const words = setup.stream("default", { word: "text" });
    return {
      execute({ line }) {
        // In this engine, splitting at a string and an indexed loop are ten times quicker than a pattern and `for…of`.
        const pieces = line.split(RARE_SPACE.test(line) ? /[ \t\n\f\r]/ : " ");
        for (let n = 0; n < pieces.length; n++) {
          const word = pieces[n];
          if (word) words.emit({ word });
        }
      },
    };
  },
});
