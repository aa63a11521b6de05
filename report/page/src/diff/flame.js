// The differential flame graph: the shape of one run, coloured by how each calling context changed.

import { absolute, relative } from "pwb/diff/change.js";
import { anchor, div, span } from "pwb/dom.js";
import { grouped } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { section } from "pwb/sections.js";
import { Flame } from "pwb/ui/flame.js";
import { costsOf } from "pwb/ui/flame-layout.js";
import { caption, card, functionName, legend, notice, switcher } from "pwb/ui/parts.js";

/** @param {DiffPage} page @param {Metric} metric */
export async function flameView(page, metric) {
    const tree = await section("tree");
    // The columns of the new run follow those of the base.
    const sidesOf = (/** @type {number[][]} */ columns) =>
        [0, columns.length / 2].map((first) => costsOf(columns.slice(first), metric));
    const [own, inclusive] = [sidesOf(tree.own), sidesOf(tree.inclusive)];
    const pairAt = (/** @type {number} */ node) => page.functions[tree.functions[node]];
    const { chosen, control } = switcher("widths", [
        ["new", "Widths of the new run"],
        ["base", "Of the base"],
    ]);

    /** @param {number} node */
    function details(node) {
        /** @param {string} name @param {number[][]} costs */
        const cost = (name, costs) => {
            /** @type {[number, number]} */
            const change = [costs[0][node], costs[1][node]];
            return span(
                "",
                `${name} `,
                span("strong", change.map(grouped).join(" → ")),
                " ",
                absolute(change),
                " ",
                relative(change),
            );
        };
        if (node === 0) return [span("function", "The whole run"), div("figures", cost(metric.name, inclusive))];
        const link = anchor(address("functions", { search: `"${pairAt(node).name}"` }), "In the table →");
        return [
            functionName(pairAt(node), null),
            div("figures", cost("Inclusive", inclusive), cost("Self", own)),
            div("links", link),
        ];
    }

    const flame = new Flame({
        parents: tree.parents,
        widths: inclusive[chosen === "new" ? 1 : 0],
        functionAt: pairAt,
        colour: (node) => colour(inclusive[0][node], inclusive[1][node]),
        choices: () => ({}),
        details,
    });
    return card(
        null,
        tree.omission && notice(tree.omission),
        flame.render(control),
        legend([
            ["halved", colour(2, 1)],
            ["−10%", colour(10, 9)],
            ["same", colour(1, 1)],
            ["+10%", colour(10, 11)],
            ["doubled", colour(1, 2)],
        ]),
        caption(
            `A frame's colour is the change in its inclusive ${metric.name}. `,
            "What only the base run did shows only with the widths of the base. Click a frame to zoom.",
        ),
    );
}

/** Full strength at half or double, and by a square root so that small changes show. @param {number} base @param {number} next */
function colour(base, next) {
    const strength = base === next ? 0 : Math.min(1, Math.sqrt(Math.abs(Math.log2(next / base))));
    const tint = next > base ? "--grown" : "--shrunk";
    return `color-mix(in oklab, var(${tint}) ${(100 * strength).toFixed(0)}%, var(--neutral))`;
}
