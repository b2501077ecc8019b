// Lints the scripts of the HTML report and the dashboard. Run it with `tox -e scripts`.
import { createRequire } from "node:module";

// tox installs the packages in its own folder, which `require` finds through NODE_PATH.
const require = createRequire(import.meta.url);

export default [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: {
      sourceType: "script",
      globals: { ...require("globals").browser, Coral: "readonly" },
    },
    rules: {
      eqeqeq: ["error", "smart"],
      "max-lines": ["error", 300],
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-var": "error",
      "prefer-const": "error",
      // Users' text must stay text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
