import { bolt, type Held, Invalid, windowBolt } from "arashi";

const LINE = { line: "text" } as const;

export const identity = bolt({
  reads: LINE,
  create: (setup) => ({ execute: setup.stream("default", LINE).emit }),
});

export const loose = bolt({
  reads: LINE,
  create: (setup) => ({ execute: setup.stream("default", LINE).emitUnanchored }),
});

export const split = bolt({
  reads: LINE,
  create(setup) {
    const words = setup.stream("default", { word: "text" });
    return {
      execute({ line }) {
        const pieces = line.replace(/[\t\n\f\r]/g, " ").split(" ");
        pieces.forEach((word) => word && words.emit({ word }));
      },
    };
  },
});

export const whoami = bolt({
  create(setup) {
    const out = setup.stream("default", {
      topology: "text",
      component: "text",
      index: "int",
      count: "int",
      source: "text",
      stream: "text",
      fields: "text",
      line: "text",
    });
    return {
      execute({ line }, { task, input }) {
        const fields = input.fields.map(({ name, type }) => `${name}:${type}`).join(",");
        out.emit({ ...task, source: input.component, stream: input.stream, fields, line: line as string });
      },
    };
  },
});

export const route = bolt({
  reads: { n: "int" },
  create(setup) {
    const even = setup.stream("even", { n: "int" });
    const odd = setup.stream("odd", { n: "int" });
    const aimed = setup.directStream("aimed", { n: "int" });
    return {
      execute({ n }) {
        (n % 2n === 0n ? even : odd).emit({ n });
        for (const subscriber of aimed.subscribers) aimed.emit(subscriber.task(n % BigInt(subscriber.tasks)), { n });
      },
    };
  },
});

export const windowed = windowBolt({
  reads: { n: "int" },
  create(setup) {
    const out = setup.stream("default", { key: "text", start: "int", end: "int", ns: "json" });
    return {
      execute({ bounds: [start, end], tuples }, { key }) {
        out.emit({ key: Object.values(key)[0] as string, start, end, ns: tuples.map(({ n }) => n) });
      },
    };
  },
});

export const bundle = bolt({
  reads: LINE,
  create(setup) {
    const { size } = setup.config({ size: "safe-int" });
    const holder = setup.holder();
    const out = setup.stream("default", { lines: "json" });
    const lines: string[] = [];
    const held: Held[] = [];

    function send() {
      if (lines.length === 0) return;
      out.emitAnchored(held, { lines: lines.splice(0) });
      for (const tuple of held.splice(0)) tuple.ack();
    }

    return {
      execute({ line }) {
        const tuple = holder.hold();
        if (line === "refuse") {
          tuple.extend();
          tuple.fail(new Invalid("refused"));
          return;
        }
        held.push(tuple);
        if (lines.push(line) === size) send();
      },
      finish: send,
    };
  },
});
