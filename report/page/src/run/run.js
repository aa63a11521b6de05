// A run, and what every view says of it in the same way.

import { countOf } from "pwb/metrics.js";
import { ratio } from "pwb/numbers.js";
import { address, choice } from "pwb/route.js";
import { SERIES, seriesColour, themed } from "pwb/ui/colours.js";
import { functionName, share } from "pwb/ui/parts.js";

/** Each of these has the same colour in every page, so that two runs can be set side by side. */
const COMMON_CAUSES = ["issue", "dcache", "icache", "mispredict", "load_use"];

export class Run {
    /** @param {RunPage} page */
    constructor(page) {
        this.page = page;
        this.metrics = page.metrics;
        this.functions = page.functions;
        this.byId = new Map(page.functions.map((it) => [it.id, it]));
        /** The causes that cost anything, the costliest first. */
        this.causes = page.metrics.filter((metric) => metric.cause !== null && metric.occurred);
        this.causes.sort((a, b) => this.total(b) - this.total(a));
        this.coloured = [...new Set([...COMMON_CAUSES, ...this.causes.map((it) => it.cause)])];
    }

    /** @param {Metric} metric */
    total(metric) {
        return countOf(metric, this.page.totals);
    }

    /** A cost as a fraction of the whole run's. @param {Metric} metric @param {number} cost */
    fraction(metric, cost) {
        return ratio(cost, this.total(metric));
    }

    /** @param {number} id */
    function(id) {
        return /** @type {RunFunction} */ (this.byId.get(id));
    }

    /** The functions by their own cost, the greatest first. @param {Metric} metric */
    ranked(metric) {
        return [...this.functions].sort((a, b) => countOf(metric, b.own) - countOf(metric, a.own));
    }

    /** The function that the address names, else the costliest. @param {Metric} metric @returns {RunFunction | undefined} */
    chosen(metric) {
        return this.byId.get(parseInt(choice("function") ?? "")) ?? this.ranked(metric)[0];
    }

    /** A function's name as a link to a view of it. @param {RunFunction} it @param {string} view @param {Choices} choices */
    link(it, view = "code", choices = {}) {
        return functionName(it, address(view, { function: it.id, ...choices }));
    }

    /**
     * A column of the names of functions.
     * @template Row
     * @param {(row: Row) => RunFunction} functionOf
     * @param {string} view
     * @param {Choices} choices
     * @returns {Column<Row>}
     */
    nameColumn(functionOf, view = "code", choices = {}) {
        const cell = (/** @type {Row} */ row) => this.link(functionOf(row), view, choices);
        return { id: "name", title: "Function", class: "name", key: (row) => functionOf(row).name, cell };
    }

    /**
     * A column of shares of the whole run, with bars.
     * @template Row
     * @param {Metric} metric
     * @param {(row: Row) => number} costOf
     * @param {boolean} minor
     * @returns {Column<Row>}
     */
    shareColumn(metric, costOf, minor = false) {
        const cell = (/** @type {Row} */ row) => share(this.fraction(metric, costOf(row)));
        return {
            id: "share",
            title: "Share",
            hint: "Of the whole run",
            class: minor ? "shares minor" : "shares",
            cell,
        };
    }

    /** The lesser causes share one colour. @param {Metric} cause */
    colourOf(cause) {
        const rank = this.coloured.indexOf(cause.cause);
        return rank >= 0 && rank < SERIES ? seriesColour(rank) : themed("rest");
    }
}
