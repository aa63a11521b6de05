// Every event of the core: what it means, how far it can be trusted, and how often it occurred.

import { span } from "pwb/dom.js";
import { rateOf } from "pwb/metrics.js";
import { percent } from "pwb/numbers.js";
import { eventColumns } from "pwb/ui/event-columns.js";
import { card } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

/** @param {Run} run */
export function eventsView(run) {
    const rate = (/** @type {Metric} */ metric) => rateOf(metric, run.page.totals);
    /** @type {Column<Metric>[]} */
    const columns = [
        ...eventColumns("functions"),
        numberColumn("count", "Count", (metric) => run.total(metric)),
        {
            id: "rate",
            title: "Rate",
            class: "minor",
            cell: (metric) => rate(metric) !== null && [percent(rate(metric)), span("note", ` of ${metric.rate?.of}`)],
        },
    ];
    const table = new Table("order", columns, run.metrics);
    return card(
        null,
        table.searchable("event", (metric) => [metric.name, metric.callgrind, metric.meaning]),
    );
}
