import js from "@eslint/js";
import globals from "globals";

const message = "Names and source come from guests, so they enter the page as text: use dom.js.";
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property, message }));

export default [
    { ignores: ["vendor"] },
    js.configs.recommended,
    {
        languageOptions: { globals: { ...globals.browser, Chart: "readonly" } },
        rules: {
            eqeqeq: "error",
            "no-var": "error",
            "prefer-const": "error",
            "no-restricted-properties": ["error", ...markup],
        },
    },
];
