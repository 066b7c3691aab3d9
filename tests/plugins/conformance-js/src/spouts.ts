import { Next, spout } from "arashi";

export const numbers = spout({
  start: 0,
  create(setup) {
    const config = setup.config(
      { partitions: "safe-int", count: "safe-int", step: "safe-int", "pause-ms": "safe-int", reject: "safe-int?" },
      { partitions: 1, step: 100, "pause-ms": 0 },
    );
    const out = setup.stream("default", { partition: "text", n: "int" });
    return {
      partitions: () => Array.from({ length: config.partitions }, (_, index) => `p${index}`),
      next(poll) {
        const end = Math.min(config.count, poll.position + Math.min(config.step, poll.maxRows));
        while (poll.position < end) {
          const n = poll.position++;
          if (n === config.reject) poll.reject(`number ${n}`, String(n), "unlucky");
          else out.emit({ partition: poll.partition, n });
        }
        return end < config.count ? Next.after(config["pause-ms"]) : Next.never;
      },
    };
  },
});

export const tracked = spout({
  start: 0,
  create(setup) {
    const lines = setup.config({ lines: "json" }).lines as string[];
    const out = setup.stream("default", { line: "text" });
    return {
      partitions: () => ["lines"],
      next(poll) {
        for (const line of lines.slice(poll.position)) out.emitWithId(line, { line });
        poll.position = lines.length;
        return Next.never;
      },
      ack: (_, id) => console.info(`acked ${id}`),
      fail: (_, id, reason) => console.info(`failed ${id}: ${reason}`),
    };
  },
});
