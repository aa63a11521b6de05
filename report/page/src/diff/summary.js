// The totals of two runs, and what else was not the same.

import { absolute, changeColumns, relative } from "pwb/diff/change.js";
import { changes } from "pwb/diff/functions.js";
import { div, span } from "pwb/dom.js";
import { countOf, headline, named } from "pwb/metrics.js";
import { grouped } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { eventColumns } from "pwb/ui/event-columns.js";
import { caption, card, facts, nothing, notice, tile, withLink } from "pwb/ui/parts.js";
import { Table } from "pwb/ui/table.js";

const MOST_CHANGED = 8;

/** @param {DiffPage} page @param {Metric} metric @returns {[number, number]} */
const totalOf = ({ sides }, metric) => [countOf(metric, sides[0].totals), countOf(metric, sides[1].totals)];

/** @param {DiffPage} page */
export function summaryView(page) {
    const tiles = headline(page.metrics).map((metric) => {
        const total = totalOf(page, metric);
        const remark = [div("", total.map(grouped).join(" → ")), absolute(total)];
        return tile({ ...metric, href: address("functions", { event: metric.name }), value: relative(total), remark });
    });
    return [
        page.verdict && verdict(page.verdict),
        [...page.cautions, ...page.omissions].map((caution) => notice(caution)),
        div("tiles", tiles),
        mostChanged(page),
        card("What else differs", differences(page)),
        div(
            "columns even",
            card("The base run", facts(page.sides[0].about)),
            card("The new run", facts(page.sides[1].about)),
        ),
    ];
}

/** @param {NonNullable<DiffPage["verdict"]>} verdict */
function verdict({ words, hasFailed, checks, reasons }) {
    /** @param {Check} it */
    const subject = ({ event, function: owner }) =>
        owner ? [`${event} of ${owner.name} `, span("note", owner.note)] : `total ${event}`;
    /** @param {Check} it */
    const result = (it) => span(`badge ${it.result === "ok" ? "better" : "worse"}`, it.result.toLowerCase());
    /** @type {Column<Check>[]} */
    const columns = [
        { id: "result", title: "Result", class: "", cell: result },
        { id: "limit", title: "Limit", class: "prose", cell: (it) => [span("strong", it.limit), " for ", subject(it)] },
        ...changeColumns((/** @type {Check} */ it) => it.change, true).map((column) => ({
            ...column,
            cell: (/** @type {Check} */ it) => it.change.some((count) => count !== null) && column.cell(it),
        })),
    ];
    return card(
        span(hasFailed ? "worse" : "better", words),
        new Table("limits", columns, checks, { shown: Infinity }).element,
        reasons.map((reason) => caption(reason)),
    );
}

/** @param {DiffPage} page */
function mostChanged(page) {
    const metric = named(page.metrics, page.event) ?? page.metrics[0];
    const { columns, rows, size } = changes(page, metric, "own");
    const changed = rows.slice(0, MOST_CHANGED).filter((it) => size(it) > 0);
    return card(
        withLink(
            `Greatest changes in self ${metric.name}`,
            address("functions", { event: metric.name }),
            "All functions",
        ),
        changed.length > 0 ? new Table("changed", columns, changed).element : nothing("No function changed."),
    );
}

/** @param {DiffPage} page */
function differences({ differences }) {
    if (differences.length === 0) return nothing("The settings, libraries and inputs are the same.");
    /** @type {Column<(string | null)[]>[]} */
    const columns = ["What", "Base", "New"].map((title, at) => ({
        id: title,
        title,
        class: "prose",
        cell: (row) => row[at] ?? span("note", "none"),
    }));
    return new Table("differences", columns, differences).element;
}

/** @param {DiffPage} page */
export function eventsView(page) {
    const columns = [
        ...eventColumns("functions"),
        ...changeColumns((/** @type {Metric} */ it) => totalOf(page, it), true),
    ];
    return card(
        null,
        new Table("order", columns, page.metrics).searchable("event", (it) => [it.name, it.callgrind, it.meaning]),
    );
}
