// The exports that ../../conformance.md specifies.

export * from "./aggregators.js";
export * from "./flow.js";
export * from "./obey.js";
export * from "./outside.js";
export * from "./spouts.js";
export * from "./state.js";
export * from "./values.js";
