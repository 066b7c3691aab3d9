import { bolt } from "arashi";

const KEY = { flag: "bool?", whole: "int?", real: "float?", text: "text?", blob: "bytes?", at: "timestamp?" } as const;
const VALUES = { id: "int", ...KEY, doc: "json?" } as const;

export const echo = bolt({
  reads: VALUES,
  create(setup) {
    const out = setup.stream("default", VALUES);
    const seen = setup.stream("seen", { id: "int", digits: "text?", chars: "int?", sum: "int?", micros: "int?" });
    return {
      execute(tuple) {
        const { id, whole, text, blob, at } = tuple;
        out.emit(tuple);
        seen.emit({
          id,
          digits: whole?.toString(),
          chars: text === null ? null : [...text].length,
          sum: blob?.reduce((sum, byte) => sum + byte, 0),
          micros: at?.micros,
        });
      },
    };
  },
});

export const store = bolt({
  reads: VALUES,
  key: ["id"],
  create(setup) {
    const out = setup.stream("default", VALUES);
    const states = {
      flag: setup.value("flag", "bool"),
      whole: setup.value("whole", "int"),
      real: setup.value("real", "float"),
      text: setup.value("text", "text"),
      blob: setup.value("blob", "bytes"),
      at: setup.value("at", "timestamp"),
      doc: setup.value("doc", "json"),
      id: setup.value("id", "int"),
    };
    const keep = <V>(state: { set(value: V): void; clear(): void }, value: V | null) =>
      value === null ? state.clear() : state.set(value);
    return {
      execute(tuple) {
        for (const name of Object.keys(states) as (keyof typeof states)[]) keep<unknown>(states[name], tuple[name]);
      },
      finishKey() {
        const { id, flag, whole, real, text, blob, at, doc } = states;
        out.emit({
          id: id.get()!,
          flag: flag.get(),
          whole: whole.get(),
          real: real.get(),
          text: text.get(),
          blob: blob.get(),
          at: at.get(),
          doc: doc.get(),
        });
      },
    };
  },
});

export const keyed = bolt({
  reads: KEY,
  key: ["flag", "whole", "real", "text", "blob", "at"],
  create(setup) {
    const count = setup.value("count", "int");
    const out = setup.stream("default", { ...KEY, count: "int" });
    return {
      execute: () => count.set((count.get() ?? 0n) + 1n),
      finishKey: ({ key }) => out.emit({ ...key, count: count.get() ?? 0n }),
    };
  },
});

export const sorted = bolt({
  reads: { flag: "bool", whole: "int", text: "text", blob: "bytes", at: "timestamp" },
  create(setup) {
    const maps = {
      flag: setup.map("flag", "bool", "int"),
      whole: setup.map("whole", "int", "int"),
      text: setup.map("text", "text", "int"),
      blob: setup.map("blob", "bytes", "int"),
      at: setup.map("at", "timestamp", "int"),
    };
    const lastId = setup.value("id", "int");
    const out = setup.stream("default", { map: "text", id: "int" });
    return {
      execute({ flag, whole, text, blob, at }) {
        const id = (lastId.get() ?? 0n) + 1n;
        lastId.set(id);
        maps.flag.set(flag, id);
        maps.whole.set(whole, id);
        maps.text.set(text, id);
        maps.blob.set(blob, id);
        maps.at.set(at, id);
        for (const [map, entries] of Object.entries(maps)) {
          for (const [, id] of entries) out.emit({ map, id });
        }
      },
    };
  },
});

export const settings = bolt({
  reads: { line: "text" },
  create(setup) {
    const fields = { flag: "bool", whole: "int", real: "float", text: "text", doc: "json", absent: "text?" } as const;
    const config = setup.config(fields);
    const out = setup.stream("default", fields);
    return { execute: () => out.emit(config) };
  },
});
