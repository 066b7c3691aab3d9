export { count } from "./count.js";
export { split } from "./split.js";
