// The views of an experiment.

import { span } from "pwb/dom.js";
import { chartView } from "pwb/experiment/chart.js";
import { measuring } from "pwb/experiment/measuring.js";
import { greatest, ratio } from "pwb/numbers.js";
import { eventColumns } from "pwb/ui/event-columns.js";
import { bar, card, marked } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

/** @param {ExperimentPage} page @returns {View[]} */
export function experimentViews(page) {
    /** @type {View} */
    const chart = { id: "chart", title: "Chart", hasEvent: true, render: (metric) => chartView(page, metric) };
    return [
        ...(page.variables.length > 0 ? [chart] : []),
        { id: "runs", title: "Runs", hasEvent: true, render: (metric) => runsView(page, metric) },
        { id: "events", title: "Events", hasEvent: false, render: () => eventsView(page) },
    ];
}

/** @param {ExperimentPage} page @param {Metric} metric */
async function runsView(page, metric) {
    const { title, controls, measure, valueOf } = await measuring(page, metric);
    const most = greatest(page.runs.map((run) => valueOf(run) ?? 0));
    /** @type {Column<Trial>[]} */
    const columns = [
        numberColumn("id", "Run", (run) => run.id, { spell: String }),
        ...page.variables.map(({ name, values }, at) => ({
            id: `variable-${at}`,
            title: name,
            class: "",
            key: (/** @type {Trial} */ run) => values[run.values[at]].number ?? values[run.values[at]].label,
            cell: (/** @type {Trial} */ run) => values[run.values[at]].label,
        })),
        {
            id: "outcome",
            title: "Outcome",
            class: "",
            key: (run) => run.outcome,
            cell: (run) => span(run.succeeded ? "note" : "worse", run.outcome),
        },
        numberColumn("value", marked(title, measure.exact), valueOf, { spell: measure.spell }),
        { id: "bar", title: "", class: "stacked minor", cell: (run) => bar(ratio(valueOf(run) ?? 0, most)) },
    ];
    const textsOf = (/** @type {Trial} */ run) => page.variables.map(({ values }, at) => values[run.values[at]].label);
    const table = new Table("order", columns, page.runs);
    return card(
        null,
        table.searchable("run", (run) => [...textsOf(run), run.outcome], controls),
    );
}

/** @param {ExperimentPage} page */
function eventsView(page) {
    const table = new Table("order", eventColumns("chart"), page.metrics);
    return card(
        null,
        table.searchable("event", (metric) => [metric.name, metric.callgrind, metric.meaning]),
    );
}
