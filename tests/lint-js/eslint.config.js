// For all JavaScript and TypeScript in the repository. `check` runs ESLint from the root, which paths here start at.

import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/target/", "**/arashi-sdk/", "**/vendor/", "**/*.min.js"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    languageOptions: { globals: globals["shared-node-browser"] },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  {
    files: ["guest-sdk/js/{build,tests}/**", "tests/**/*.{js,mjs}"],
    languageOptions: { globals: globals.nodeBuiltin },
  },
  { files: ["host/server/**"], languageOptions: { globals: { ...globals.browser, dagre: false, uPlot: false } } },
];
