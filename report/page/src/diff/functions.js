// The functions of two runs, by how much they changed.

import { changeColumns, difference, divergingBar } from "pwb/diff/change.js";
import { countOf } from "pwb/metrics.js";
import { greatest } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { caption, card, functionName, switcher } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

/** @param {DiffPage} page @param {Metric} metric */
export function functionsView(page, metric) {
    const { chosen, control } = switcher("cost", [
        ["own", "Self"],
        ["inclusive", "Inclusive"],
        ["calls", "Calls"],
    ]);
    const { columns, rows } = changes(page, metric, chosen);
    return card(
        null,
        new Table("order", columns, rows, { order: "-size" }).searchable(
            "function",
            (it) => [it.name, it.object, it.file],
            control,
        ),
        caption("A function's clones are counted with it. A name leads to the function in the flame graph."),
    );
}

/**
 * Every function, the most changed first.
 * @param {DiffPage} page
 * @param {Metric} metric
 * @param {string} cost "own", "inclusive" or "calls".
 */
export function changes(page, metric, cost) {
    /** @param {Costs} it */
    const costOf = (it) => (cost === "calls" ? it.calls : countOf(metric, cost === "own" ? it.own : it.inclusive));
    /** @param {Pair} pair @returns {Change} */
    const changeOf = ({ sides }) => [sides[0] && costOf(sides[0]), sides[1] && costOf(sides[1])];
    const size = (/** @type {Pair} */ pair) => Math.abs(difference(changeOf(pair)));
    const most = greatest(page.functions.map(size)) || 1;
    /** @param {Pair} it */
    const link = (it) => {
        const choices = { event: metric.name, search: `"${it.name}"`, widths: it.sides[1] ? null : "base" };
        return functionName(it, address("flame", choices));
    };
    /** @type {Column<Pair>[]} */
    const columns = [
        { id: "name", title: "Function", class: "name", key: (it) => it.name, cell: link },
        ...changeColumns(changeOf, metric.exact || cost === "calls"),
        {
            ...numberColumn("size", "Size of change", size, { minor: true }),
            cell: (it) => divergingBar(difference(changeOf(it)) / most),
        },
    ];
    return { columns, rows: [...page.functions].sort((a, b) => size(b) - size(a)), size };
}
