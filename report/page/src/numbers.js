// Numbers as people read them, spelled as in pwb's text reports whatever the browser's language.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });
const SIGNIFICANT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });

/** @param {number} count */
export const grouped = (count) => GROUPED.format(count);

/** "12.5M", for an axis. @param {number} value */
export const compact = (value) => COMPACT.format(value);

/** A count in full, or a real to four digits. @param {number} value */
export const figure = (value) => (Number.isInteger(value) ? grouped(value) : SIGNIFICANT.format(value));

/** @param {number | null} value */
export const twoDecimals = (value) => (value === null ? "" : value.toFixed(2));

/** `part / whole`, if that is defined. @param {number} part @param {number} whole */
export const ratio = (part, whole) => (whole === 0 ? null : part / whole);

/** Only nothing shows as 0, and only everything as 100. @param {number | null} fraction */
export function percent(fraction) {
    if (fraction === null) return "";
    const text = (100 * fraction).toFixed(2);
    if (text === "0.00" && fraction > 0) return "<0.01%";
    if (text === "100.00" && fraction < 1) return ">99.99%";
    return `${text}%`;
}

/** @param {number} value @param {(size: number) => string} spell */
export function signed(value, spell = grouped) {
    return (value > 0 ? "+" : value < 0 ? "−" : "") + spell(Math.abs(value));
}

/** "1 caller" or "1,200 callers". @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The greatest of any number of values, or 0. @param {number[]} values */
export const greatest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
