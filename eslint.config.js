import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv*", "**/dist", "clients/runwire_web/console/vendor"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
  { files: ["clients/**"], languageOptions: { globals: globals.browser } },
  { ignores: ["clients/**"], languageOptions: { globals: globals.node } },
];
