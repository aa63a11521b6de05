// Reads events, their sums and their rates out of a list of counts.

import { figure, percent, ratio } from "pwb/numbers.js";

/** @param {Metric} metric @param {Counts} counts */
export const countOf = (metric, counts) => add(metric.columns, counts);

/** Misses as a share of the occasions to miss. @param {Metric} metric @param {Counts} counts */
export const rateOf = (metric, counts) =>
    metric.rate && ratio(countOf(metric, counts), add(metric.rate.columns, counts));

/** @param {number[]} columns @param {Counts} counts */
function add(columns, counts) {
    let total = 0;
    for (const column of columns) total += counts[column];
    return total;
}

/**
 * @template {{name: string}} T
 * @param {T[]} items
 * @param {string | null} name
 */
export const named = (items, name) => items.find((item) => item.name === name);

/** Those of these events that the core has. @param {Metric[]} metrics @param {string[]} names */
export const allNamed = (metrics, names) => names.flatMap((name) => named(metrics, name) ?? []);

/** The events that a first look should take in. @param {Metric[]} metrics */
export function headline(metrics) {
    const names = ["cycles", "instructions", "dcache_misses", "icache_misses", "l2_misses", "branch_misses"];
    return allNamed(metrics, names);
}

/** @param {Metric[]} metrics @param {number} count @param {Counts} counts */
export function perInstruction(metrics, count, counts) {
    const instructions = named(metrics, "instructions");
    return instructions ? ratio(count, countOf(instructions, counts)) : null;
}

/** @param {Metric[]} metrics @param {Counts} counts */
export function cyclesPerInstruction(metrics, counts) {
    const cycles = named(metrics, "cycles");
    return cycles ? perInstruction(metrics, countOf(cycles, counts), counts) : null;
}

/**
 * The ways to set an event against the work done, the most telling first.
 * @param {Metric[]} metrics
 * @param {Metric} metric
 * @returns {Measure[]}
 */
export function frequencies(metrics, metric) {
    /** @param {string} name @param {number} times @param {string} words @returns {Measure[]} */
    const per = (name, times, words) => {
        const other = named(metrics, name);
        if (!other || other === metric) return [];
        const of = (/** @type {Counts} */ counts) => ratio(times * countOf(metric, counts), countOf(other, counts));
        return [{ id: name, words, exact: metric.exact && other.exact, of, spell: figure }];
    };
    const rate = metric.rate && {
        id: "rate",
        words: `as a share of ${metric.rate.of}`,
        exact: metric.exact,
        of: (/** @type {Counts} */ counts) => rateOf(metric, counts),
        spell: percent,
    };
    const isInCycles = metric.name === "cycles" || metric.cause !== null;
    return [
        ...(rate ? [rate] : []),
        ...(isInCycles
            ? per("instructions", 1, "per instruction")
            : per("instructions", 1000, "per 1,000 instructions")),
        ...per("cycles", 1, "per cycle"),
    ];
}
