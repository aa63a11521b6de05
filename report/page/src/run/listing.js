// Rows of code, shaded by cost.

import { div, element, span, targetOf } from "pwb/dom.js";
import { countOf } from "pwb/metrics.js";
import { greatest, grouped, percent, ratio } from "pwb/numbers.js";
import { facts, marked } from "pwb/ui/parts.js";
import { hideTip, showTip } from "pwb/ui/tip.js";

/** As in the style sheet. */
const ROW_HEIGHT = 20;
/** The browser lays out only the blocks of rows that are in sight. */
const BLOCK = 100;

export class Listing {
    #rows;
    #costs;
    #elements;
    /** The row to bring into sight once the listing is in the page. */
    #wanted = 0;

    /**
     * @param {string} title
     * @param {Run} run
     * @param {Metric} metric
     * @param {number} total What the percentages are of.
     * @param {ListingRow[]} rows
     * @param {(place: string, origin: Listing) => void} select
     */
    constructor(title, run, metric, total, rows, select) {
        this.#rows = rows;
        this.#costs = rows.map((row) => (row.counts ? countOf(metric, row.counts) : 0));
        const most = greatest(this.#costs);
        const mostOwn = greatest(this.#costs.filter((_, at) => rows[at].kind === "code"));
        this.#elements = rows.map((row, at) =>
            rowElement(row, at, this.#costs[at], total, row.kind === "code" ? mostOwn : most),
        );

        const rowOf = (/** @type {Event} */ event) => rows[Number(targetOf(event, ".row")?.dataset.at)];
        /** @param {MouseEvent} event */
        const click = (event) => {
            const place = rowOf(event)?.place;
            if (place && !targetOf(event, "a")) select(place, this);
        };
        /** @param {MouseEvent} event */
        const mousemove = (event) => {
            const counts = targetOf(event, ".count, .percent") && rowOf(event)?.counts;
            if (counts) showTip(event, allEvents(run, counts));
            else hideTip();
        };
        const heading = marked(metric.name, metric.exact);
        const head = div("row head", span("count", heading), span("percent", "%"), span("place"), span("text", title));
        const attributes = {
            class: "listing",
            id: title.toLowerCase(),
            tabindex: 0,
            role: "region",
            "aria-label": title,
        };
        this.element = element("div", { ...attributes, click, mousemove, mouseleave: hideTip });
        this.element.append(div("rows", head, blocks(this.#elements)));
        this.#fitColumns(Math.max(heading.length, grouped(most).length));
        new ResizeObserver((_, observer) => {
            observer.disconnect();
            this.#reveal(this.#wanted);
        }).observe(this.element);
    }

    /** Where each row that costs anything is, the costliest first. */
    placesByCost() {
        const costly = [...this.#rows.keys()].filter((at) => this.#rows[at].place && this.#costs[at] > 0);
        return costly.sort((a, b) => this.#costs[b] - this.#costs[a]).map((at) => this.#rows[at].place ?? "");
    }

    /** Marks the rows of a line or an address. @param {string | undefined} place @param {boolean} reveals */
    mark(place, reveals) {
        const isMarked = this.#rows.map(
            (row) => place !== undefined && [row.place, ...(row.partners ?? [])].includes(place),
        );
        this.#elements.forEach((it, at) => it.classList.toggle("marked", isMarked[at]));
        const marked = [...isMarked.keys()].filter((at) => isMarked[at]);
        if (!reveals || marked.length === 0) return;
        this.#wanted = marked.reduce((best, at) => (this.#costs[at] > this.#costs[best] ? at : best));
        this.#reveal(this.#wanted);
    }

    /** @param {number} at */
    #reveal(at) {
        const { scrollTop, clientHeight } = this.element;
        const top = at * ROW_HEIGHT;
        if (top < scrollTop || top > scrollTop + clientHeight - 3 * ROW_HEIGHT)
            this.element.scrollTop = top - clientHeight / 3;
    }

    /** Blocks that are out of sight have no width, so the columns cannot take theirs from them. @param {number} count */
    #fitColumns(count) {
        const widest = (/** @type {number} */ column) =>
            greatest(this.#elements.map((it) => it.children[column]?.textContent?.length ?? 0));
        const widths = { count, place: widest(2), text: widest(3) };
        for (const [name, width] of Object.entries(widths)) this.element.style.setProperty(`--${name}`, `${width}ch`);
    }
}

/** @param {ListingRow} row @param {number} at @param {number} cost @param {number} total @param {number} most */
function rowElement({ kind, label, text }, at, cost, total, most) {
    if (kind === "file") return div("row file", text);
    const share = kind === "code" && cost > 0 && percent(ratio(cost, total));
    const cells = [
        span("count", cost > 0 && grouped(cost)),
        span("percent", share),
        span("place", label),
        span("text", text),
    ];
    const made = element("div", { class: `row ${kind}`, "data-at": at }, cells);
    // By a square root, so that a small cost still shows beside a great one.
    if (cost > 0) made.style.setProperty("--strength", Math.sqrt(cost / most).toFixed(2));
    return made;
}

/** @param {HTMLElement[]} rows */
function blocks(rows) {
    return Array.from({ length: Math.ceil(rows.length / BLOCK) }, (_, at) => {
        const block = div("block", rows.slice(at * BLOCK, (at + 1) * BLOCK));
        block.style.height = `${block.children.length * ROW_HEIGHT}px`;
        return block;
    });
}

/** @param {Run} run @param {Counts} counts */
function allEvents(run, counts) {
    const occurred = run.metrics.filter((metric) => metric.columns.length === 1 && countOf(metric, counts) > 0);
    return facts(occurred.map((metric) => [marked(metric.name, metric.exact), grouped(countOf(metric, counts))]));
}
