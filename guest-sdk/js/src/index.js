export { Timestamp } from "./data/timestamp.js";
export { aggregator, bolt, combiner, Next, reducer, sink, spout, windowBolt } from "./define.js";
export { Fatal, Invalid, Retry, Unavailable } from "./errors.js";
export { now } from "./host.js";
export { counter, gauge, histogram } from "./metrics.js";
