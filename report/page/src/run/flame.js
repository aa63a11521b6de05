// The calling contexts of a run as a flame graph.

import { anchor, div, span } from "pwb/dom.js";
import { counted, grouped, percent } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { section } from "pwb/sections.js";
import { Flame } from "pwb/ui/flame.js";
import { costsOf } from "pwb/ui/flame-layout.js";
import { caption, card, functionName, legend, notice } from "pwb/ui/parts.js";

/** The hues of the program, of its costliest libraries, and last of any other. */
const HUES = [55, 245, 155, 310, 200, 100];

/** @param {Run} run @param {Metric} metric */
export async function flameView(run, metric) {
    const tree = await section("tree");
    const [own, inclusive] = [costsOf(tree.own, metric), costsOf(tree.inclusive, metric)];
    const functionAt = (/** @type {number} */ node) => run.function(tree.functions[node]);
    const { objects } = run.page;
    const hueOf = (/** @type {string} */ object) => HUES[Math.min(objects.indexOf(object), HUES.length - 1)];

    /** @param {number} node */
    function details(node) {
        const cost = (/** @type {string} */ name, /** @type {number} */ count) =>
            span("", `${name} `, span("strong", grouped(count)), ` (${percent(run.fraction(metric, count))})`);
        const root = run.page.isWhole ? "The whole run" : "The chosen parts and threads";
        if (node === 0) return [span("function", root), div("figures", cost(metric.name, inclusive[0]))];
        const it = functionAt(node);
        const links = [
            anchor(address("code", { function: it.id }), "Code →"),
            anchor(address("calls", { function: it.id }), "Callers and callees →"),
        ];
        const calls = span("", counted(tree.calls[node], "call"));
        const figures = div("figures", cost("Inclusive", inclusive[node]), cost("Self", own[node]), calls);
        return [functionName(it, null), figures, div("links", links)];
    }

    const flame = new Flame({
        parents: tree.parents,
        widths: inclusive,
        functionAt,
        colour: (node) =>
            node === 0 ? "var(--neutral)" : colour(hueOf(functionAt(node).object), tree.functions[node]),
        choices: (node) => ({ function: node === 0 ? null : tree.functions[node] }),
        details,
    });
    /** @type {[string, string][]} */
    const key = objects.slice(0, HUES.length).map((object, at) => {
        const isShared = at === HUES.length - 1 && objects.length > HUES.length;
        return [isShared ? "others" : object.replace(/.*\//, ""), colour(HUES[at], null)];
    });
    return card(
        null,
        tree.omission && notice(tree.omission),
        flame.render(),
        legend(key),
        caption(
            `A frame is as wide as its share of ${metric.name}, and beneath it are the functions that it called. `,
            "Left to right is by size, not time. Click a frame to zoom.",
        ),
    );
}

/** Shades of a hue tell neighbours apart. @param {number} hue @param {number | null} id */
function colour(hue, id) {
    const shade = id === null ? 0 : ((id * 0.618034) % 1) - 0.5;
    return `oklch(calc(var(--frame-lightness) + ${(0.07 * shade).toFixed(3)}) var(--frame-chroma) ${hue + 26 * shade})`;
}
