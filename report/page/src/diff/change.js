// Shows how a count changed. A side is null where its run lacks the function.

import { span } from "pwb/dom.js";
import { grouped, percent, ratio, signed } from "pwb/numbers.js";
import { marked } from "pwb/ui/parts.js";
import { numberColumn } from "pwb/ui/table.js";

/** @param {Change} change */
export const difference = ([base, next]) => (next ?? 0) - (base ?? 0);

/** @param {Change} change */
const fraction = (change) => ratio(difference(change), change[0] ?? 0);

/** More is worse, whatever is counted. @param {number} amount @param {Content} words */
const toned = (amount, words) => span(amount > 0 ? "worse" : amount < 0 ? "better" : "note", words);

/** @param {Change} change */
export const absolute = (change) => toned(difference(change), signed(difference(change)));

/** "+2.50%", or a word where there is no percentage. @param {Change} change */
export function relative(change) {
    const [part, amount] = [fraction(change), difference(change)];
    if (change[0] === null) return toned(amount, "added");
    if (change[1] === null) return toned(amount, "removed");
    return toned(amount, amount === 0 ? "same" : part === null ? "from 0" : signed(part, percent));
}

/**
 * @template Row
 * @param {(row: Row) => Change} changeOf
 * @param {boolean} exact
 * @returns {Column<Row>[]}
 */
export function changeColumns(changeOf, exact) {
    const size = (/** @type {Row} */ row) => difference(changeOf(row));
    // What grew from nothing grew by more than any percentage.
    const growth = (/** @type {Row} */ row) => fraction(changeOf(row)) ?? (size(row) > 0 ? Number.MAX_VALUE : 0);
    return [
        numberColumn("base", marked("Base", exact), (row) => changeOf(row)[0], { spell: grouped, minor: true }),
        numberColumn("new", marked("New", exact), (row) => changeOf(row)[1], { spell: grouped, minor: true }),
        { ...numberColumn("change", marked("Change", exact), size), cell: (row) => absolute(changeOf(row)) },
        { ...numberColumn("percent", "%", growth), cell: (row) => relative(changeOf(row)) },
    ];
}

/** A bar from the middle of its track: to the right for growth. @param {number} fraction From -1 to 1. */
export function divergingBar(fraction) {
    const filled = span(`filled ${fraction > 0 ? "worse" : "better"}`);
    Object.assign(filled.style, {
        width: `${50 * Math.abs(fraction)}%`,
        marginLeft: `${50 + 50 * Math.min(0, fraction)}%`,
    });
    return span("bar diverging", filled);
}
