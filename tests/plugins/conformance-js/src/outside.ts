import { bolt, counter, gauge, histogram, Invalid, sink, Unavailable } from "arashi";

export const talk = bolt({
  reads: { line: "text" },
  create(setup) {
    const out = setup.stream("default", { line: "text" });
    return {
      execute({ line }) {
        for (const level of ["debug", "info", "warn", "error"] as const) console[level](level, line);
        console.log("printed %s", line);
        counter("lines").add();
        gauge("last_length").set(line.length);
        histogram("lengths").observe(line.length);
        out.emit({ line });
      },
    };
  },
});

export const dice = bolt({
  reads: { line: "text" },
  create(setup) {
    const out = setup.stream("default", { roll: "text", now: "timestamp" });
    return { execute: () => out.emit({ roll: String(Math.floor(Math.random() * 2 ** 52)), now: new Date() }) };
  },
});

const request = bolt({
  reads: { method: "text", url: "text", body: "text" },
  create(setup) {
    const { token, "timeout-ms": timeoutMs } = setup.config({ token: "text", "timeout-ms": "safe-int?" });
    const out = setup.stream("default", { status: "int", answer: "text?", body: "text" });
    return {
      async execute({ method, url, body }) {
        const signal = timeoutMs === null ? null : AbortSignal.timeout(timeoutMs);
        const response = await fetch(url, { method, headers: { "x-token": token }, body, signal });
        out.emit({ status: response.status, answer: response.headers.get("x-answer"), body: await response.text() });
      },
    };
  },
});
export { request as fetch };

export const post = sink({
  reads: { line: "text" },
  create(setup) {
    const { url } = setup.config({ url: "text" });
    const kept: string[] = [];
    return {
      write({ line }, { series, number }) {
        if (line === "") throw new Invalid("the line is empty");
        kept.push(`${series}/${number} ${line}\n`);
      },
      async flush() {
        if (kept.length === 0) return;
        const { status } = await fetch(url, { method: "POST", body: kept.splice(0).join("") });
        if (status !== 200) throw new Unavailable(`the status is ${status}`);
      },
    };
  },
});
