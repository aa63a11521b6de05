// A table that sorts by any column, and shows a long list a part at a time.

import { div, element, fill, isPresent } from "pwb/dom.js";
import { stepThroughRows } from "pwb/keys.js";
import { counted, grouped } from "pwb/numbers.js";
import { choice, remember } from "pwb/route.js";
import { caption, nothing, searchField } from "pwb/ui/parts.js";

const AT_FIRST = 100;
const AT_A_CLICK = 500;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @template Row */
export class Table {
    element = div("table");
    #shown;
    #rows;

    /**
     * @param {string} id Names the table's order in the address.
     * @param {(Column<Row> | false | undefined)[]} columns
     * @param {Row[]} rows
     * @param {{order?: string, shown?: number}} options The first order is a column's id, after `-` for descending.
     */
    constructor(id, columns, rows, { order = "", shown = AT_FIRST } = {}) {
        this.id = id;
        this.columns = columns.filter(isPresent);
        this.allRows = this.#rows = rows;
        this.order = choice(id) ?? order;
        this.#shown = history.state?.shown?.[id] ?? shown;
        this.#draw();
    }

    /**
     * The table beneath a field that searches it.
     * @param {string} noun
     * @param {(row: Row) => (string | null | undefined)[]} textsOf
     * @param {...Content} controls
     */
    searchable(noun, textsOf, ...controls) {
        const tally = element("span", { class: "tally", role: "status" });
        /** @param {Matcher | null} matches */
        const found = (matches) => {
            this.#rows = matches ? this.allRows.filter((row) => matches(...textsOf(row))) : this.allRows;
            fill(tally, matches && `${grouped(this.#rows.length)} of `, counted(this.allRows.length, noun));
            this.#draw();
        };
        const field = searchField(`Search ${noun}s`, found, () => stepThroughRows(1));
        return [div("controls", field, tally, controls), this.element];
    }

    #draw() {
        const rows = this.#sorted().slice(0, this.#shown);
        const head = element("tr", {}, ...this.columns.map((column) => this.#heading(column)));
        const body = rows.map((row) => {
            const cells = this.columns.map((column) => element("td", { class: column.class }, column.cell(row)));
            return element("tr", {}, cells);
        });
        const table = element("table", { id: this.id }, element("thead", {}, head), element("tbody", {}, body));
        const hidden = this.#rows.length - rows.length;
        fill(
            this.element,
            div("scrolls", table),
            rows.length === 0 && nothing("None."),
            hidden > 0 && this.#more(hidden),
        );
    }

    #sorted() {
        const sign = this.order.startsWith("-") ? -1 : 1;
        const key = this.columns.find((column) => column.id === this.order.replace(/^-/, ""))?.key;
        if (!key) return this.#rows;
        const keyed = this.#rows.map((row) => ({ row, key: key(row) }));
        keyed.sort(({ key: a }, { key: b }) => {
            // Blanks come last in either direction.
            if (a === null || b === null) return Number(a === null) - Number(b === null);
            return sign * (typeof a === "number" && typeof b === "number" ? a - b : COLLATOR.compare(`${a}`, `${b}`));
        });
        return keyed.map(({ row }) => row);
    }

    /** @param {Column<Row>} column */
    #heading(column) {
        const attributes = { class: column.class, title: column.hint, scope: "col" };
        if (!column.key) return element("th", attributes, column.title);
        const [ascending, descending] = [column.id, `-${column.id}`];
        const [first, second] = column.class.includes("number") ? [descending, ascending] : [ascending, descending];
        const id = `${this.id}-${column.id}`;
        const click = () => {
            this.order = this.order === first ? second : first;
            remember({ [this.id]: this.order });
            this.#draw();
            document.getElementById(id)?.focus();
        };
        const sort = (this.order === ascending && "ascending") || (this.order === descending && "descending");
        return element("th", { ...attributes, "aria-sort": sort }, element("button", { id, click }, column.title));
    }

    /** @param {number} hidden */
    #more(hidden) {
        const click = () => {
            const firstNew = this.#shown;
            this.#shown += AT_A_CLICK;
            history.replaceState({ ...history.state, shown: { ...history.state?.shown, [this.id]: this.#shown } }, "");
            this.#draw();
            this.element.querySelectorAll("tbody tr")[firstNew].querySelector("a")?.focus();
        };
        const button = element(
            "button",
            { class: "more", click },
            `Show ${grouped(Math.min(hidden, AT_A_CLICK))} more`,
        );
        return caption(button, ` ${grouped(this.#shown)} of ${grouped(this.#rows.length)} are shown.`);
    }
}

/**
 * A column of figures. A "minor" one is dropped from a narrow window.
 * @template Row
 * @param {string} id
 * @param {string} title
 * @param {(row: Row) => number | null} key
 * @param {{spell?: (value: number) => Content, hint?: string, minor?: boolean}} options
 * @returns {Column<Row>}
 */
export function numberColumn(id, title, key, { spell = grouped, hint, minor = false } = {}) {
    /** @param {Row} row */
    const cell = (row) => {
        const value = key(row);
        return value === null ? null : spell(value);
    };
    return { id, title, hint, key, cell, class: minor ? "number minor" : "number" };
}
