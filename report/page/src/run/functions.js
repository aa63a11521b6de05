// Every function, in a table that sorts and searches.

import { anchor } from "pwb/dom.js";
import { allNamed, countOf, cyclesPerInstruction, rateOf } from "pwb/metrics.js";
import { grouped, percent, twoDecimals } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { caption, card, marked } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

export const SELF = "The cost of the function's own instructions";
export const INCLUSIVE = "All that happened while the function was on the stack, counted once however deep it recursed";

/** @param {Run} run @param {Metric} metric */
export function functionsView(run, metric) {
    const own = (/** @type {RunFunction} */ it) => countOf(metric, it.own);
    const inclusive = (/** @type {RunFunction} */ it) => countOf(metric, it.inclusive);
    /** @type {Column<RunFunction>[]} */
    const columns = [
        run.nameColumn((it) => it),
        numberColumn("self", marked("Self", metric.exact), own, { hint: SELF }),
        run.shareColumn(metric, own),
        {
            ...numberColumn("inclusive", marked("Inclusive", metric.exact), inclusive, { hint: INCLUSIVE }),
            class: "number spare",
        },
        run.shareColumn(metric, inclusive, true),
        {
            ...numberColumn("calls", "Calls", (/** @type {RunFunction} */ it) => it.calls),
            class: "number spare",
            cell: (it) => anchor(address("calls", { function: it.id }), grouped(it.calls)),
        },
        ...rateColumns(run, metric, (/** @type {RunFunction} */ it) => it.own),
    ];
    const table = new Table("order", columns, run.ranked(metric), { order: "-self" });
    return card(
        null,
        table.searchable("function", (it) => [it.name, it.object, it.file]),
        caption("A name leads to the function's code, and its number of calls to its callers and callees."),
    );
}

/**
 * Cycles per instruction and miss rates, the chosen event's among them.
 * @template Row
 * @param {Run} run
 * @param {Metric} chosen
 * @param {(row: Row) => Counts} countsOf
 */
export function rateColumns(run, chosen, countsOf) {
    const metrics = new Set([...allNamed(run.metrics, ["dcache_misses", "branch_misses"]), chosen]);
    const rates = [...metrics].flatMap((metric) => {
        if (!metric.rate) return [];
        const options = { spell: percent, hint: `${metric.name} as a share of ${metric.rate.of}`, minor: true };
        const rate = (/** @type {Row} */ row) => rateOf(metric, countsOf(row));
        return numberColumn(
            metric.name,
            marked(metric.name.replaceAll("_", " ").replace("misses", "miss"), metric.exact),
            rate,
            options,
        );
    });
    return [cpiColumn(run, countsOf, true), ...rates];
}

/** @template Row @param {Run} run @param {(row: Row) => Counts} countsOf @param {boolean} minor */
export function cpiColumn(run, countsOf, minor) {
    const cpi = (/** @type {Row} */ row) => cyclesPerInstruction(run.metrics, countsOf(row));
    return numberColumn("cpi", marked("CPI", false), cpi, {
        spell: twoDecimals,
        hint: "Cycles per instruction",
        minor,
    });
}
