import { bolt, type Context, Fatal, Invalid, Retry, Timestamp, Unavailable } from "arashi";

type Maybe = bigint | number | null;
type Keyed = Context<{ key: string }>;

const ERRORS = { invalid: Invalid, retry: Retry, unavailable: Unavailable, fatal: Fatal };

export const obey = bolt({
  reads: { key: "text", op: "text", a: "int?", b: "int?" },
  key: ["key"],
  create(setup) {
    const value = setup.value("value", "int");
    const map = setup.map("map", "int", "int");
    const timers = setup.timers();
    const out = setup.stream("default", { key: "text", what: "text", a: "int?", b: "int?" });

    const say = ({ key }: Keyed, what: string, a?: Maybe, b?: Maybe) => out.emit({ ...key, what, a, b });

    function run(word: string, a: bigint | null, b: bigint | null, context: Keyed) {
      switch (word) {
        case "say":
          return say(context, "said", a, b);
        case "set":
          return value.set(a!);
        case "clear":
          return value.clear();
        case "get":
          return say(context, "value", value.get());
        case "put":
          return map.set(a!, b!);
        case "remove":
          return map.delete(a!);
        case "empty":
          return map.clear();
        case "entry":
          return say(context, "entry", a, map.get(a!));
        case "scan":
          for (const entry of map.entries({ from: a, before: b })) say(context, "scanned", ...entry);
          return;
        case "timer":
          return timers.set({ clock: "event", at: new Timestamp(a!), tag: Number(b) });
        case "cancel":
          return timers.cancel({ clock: "event", at: new Timestamp(a!), tag: Number(b) });
        case "soon":
          return timers.set({ clock: "processing", at: context.now.plus(Number(a)), tag: Number(b) });
        case "time":
          return say(context, "time", context.eventTime?.micros);
        case "invalid":
        case "retry":
        case "unavailable":
        case "fatal":
          throw new ERRORS[word]("told to fail");
        case "crash":
          throw new Error("told to crash");
        default:
          throw new Fatal(`there is no op \`${word}\``);
      }
    }

    return {
      execute({ op, a, b }, context) {
        for (const word of op.match(/\S+/g) ?? []) run(word, a, b, context);
      },
      timer: ({ clock, at, tag }, context) => say(context, clock, clock === "event" ? at.micros : value.get(), tag),
    };
  },
});
