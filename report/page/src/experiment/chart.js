// An event against one variable of an experiment, with a series for each combination of the others.

import { div } from "pwb/dom.js";
import { measuring } from "pwb/experiment/measuring.js";
import { compact, counted, greatest } from "pwb/numbers.js";
import { choice } from "pwb/route.js";
import { axis, chart } from "pwb/ui/chart.js";
import { SERIES, seriesColour } from "pwb/ui/colours.js";
import { caption, card, marked, menu, nothing, notice, switcher } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

const MOST_SERIES = 30;
const POINT_ROOM = 8;
const DASHES = [[], [8, 4], [2, 3]];
/** Values that span this factor are spread out on a logarithmic axis. */
const WIDE_RANGE = 16;

/** @typedef {{label: string, values: (number | null)[]}} Series A value for each value of the variable. */

/** @param {ExperimentPage} page @param {Metric} metric */
export async function chartView(page, metric) {
    const { title, controls, measure, valueOf, within } = await measuring(page, metric);
    const across = page.variables.find((it) => it.name === choice("against")) ?? mostTelling(page.variables);
    const held = heldValues(page.variables, across);
    const runs = page.runs.filter(
        (run) => run.succeeded && held.every((it, at) => it === null || it === run.values[at]),
    );
    const all = seriesOf(page.variables, across, held, runs, valueOf);
    const series = all.slice(0, MOST_SERIES);

    const scale = switcher("scale", [
        ["linear", "Linear"],
        ["log", "Logarithmic"],
    ]);
    const against = menu(
        "Against",
        "against",
        page.variables.map(({ name }) => [name, name]),
        across.name,
    );
    const others = page.variables.map(
        (variable, at) => variable !== across && variable.values.length > 1 && holdingMenu(variable, at, held[at]),
    );
    const heading = `${title}${within ? ` in ${within.short ?? within.name}` : ""} against ${across.name}`;
    const failures = page.runs.filter((run) => !run.succeeded).length;
    const y = { ...axis(title, measure.id === "count" ? compact : measure.spell), beginAtZero: scale.chosen !== "log" };
    return [
        failures > 0 && notice(`Not charted: ${counted(failures, "run")} that did not exit with status 0. See Runs.`),
        all.length > series.length &&
            notice(`Only ${series.length} of ${all.length} series are shown. Hold a variable.`),
        card(
            [marked(heading, measure.exact), div("apart", scale.control)],
            div("controls", against, controls),
            others.some(Boolean) && div("controls", others),
            series.length === 0
                ? nothing("No such run has this event.")
                : plot(
                      heading,
                      across,
                      series,
                      scale.chosen === "log" ? { ...y, type: "logarithmic" } : y,
                      measure.spell,
                  ),
            within &&
                caption("A function's figures are inclusive: they have all that happened while it was on the stack."),
        ),
        series.length > 0 && card("The figures", figures(across, series, measure.spell)),
        page.omissions.map((omission) => caption(omission)),
    ];
}

/** @param {Variable} variable */
const isNumeric = (variable) => variable.values.every((value) => value.number !== null);

/** The numeric variable with the most values, else any with the most. @param {Variable[]} variables */
function mostTelling(variables) {
    const rank = (/** @type {Variable} */ it) => Number(isNumeric(it) && it.values.length > 1);
    return [...variables].sort((a, b) => rank(b) - rank(a) || b.values.length - a.values.length)[0];
}

/**
 * For each variable, the value that it is held at, or null. Unless the reader has chosen, one is held only when there
 * would be more series than colours.
 * @param {Variable[]} variables
 * @param {Variable} across
 */
function heldValues(variables, across) {
    let series = 1;
    return variables.map((variable, at) => {
        if (variable === across) return null;
        const wanted = choice(`hold-${at}`) ?? (series * variable.values.length > SERIES ? "0" : "each");
        if (wanted in variable.values) return Number(wanted);
        series *= variable.values.length;
        return null;
    });
}

/** @param {Variable} variable @param {number} at @param {number | null} held */
function holdingMenu({ name, values }, at, held) {
    /** @type {[string, string][]} */
    const options = values.map(({ label }, index) => [String(index), label]);
    return menu(name, `hold-${at}`, [["each", "a series for each"], ...options], String(held ?? "each"));
}

/**
 * @param {Variable[]} variables
 * @param {Variable} across
 * @param {(number | null)[]} held
 * @param {Trial[]} runs
 * @param {(run: Trial) => number | null} valueOf
 */
function seriesOf(variables, across, held, runs, valueOf) {
    const free = variables.flatMap((it, at) => (it !== across && held[at] === null && it.values.length > 1 ? at : []));
    /** @type {Map<string, Series>} */
    const series = new Map();
    for (const run of runs.filter((run) => valueOf(run) !== null)) {
        const label = free
            .map((at) => `${variables[at].name} ${variables[at].values[run.values[at]].label}`)
            .join(", ");
        const it = series.get(label) ?? { label, values: across.values.map(() => null) };
        it.values[run.values[variables.indexOf(across)]] = valueOf(run);
        series.set(label, it);
    }
    return [...series.values()];
}

/**
 * Lines over a variable of numbers, and bars over any other. A logarithmic axis has no zero for bars, so it gets dots.
 * @param {string} description
 * @param {Variable} across
 * @param {Series[]} series
 * @param {object} y
 * @param {(value: number) => string} spell
 */
function plot(description, across, series, y, spell) {
    const isLine = isNumeric(across) && across.values.length > 1;
    const areDots = !isLine && "type" in y && y.type === "logarithmic";
    const datasets = series.map(({ label, values }, index) => ({
        label,
        data: isLine ? values.map((y, at) => ({ x: across.values[at].number, y })) : values,
        borderColor: seriesColour(index),
        backgroundColor: seriesColour(index),
        borderDash: DASHES[Math.floor(index / SERIES)],
        borderWidth: 2,
        maxBarThickness: 72,
        showLine: isLine,
        pointRadius: areDots ? 6 : 3,
        // The first and last points are on the edges.
        clip: POINT_ROOM,
    }));
    const title = { display: true, text: across.name };
    return chart(description, 420, {
        type: isLine || areDots ? "line" : "bar",
        data: { labels: isLine ? undefined : across.values.map(({ label }) => label), datasets },
        options: {
            interaction: { mode: "index", intersect: false },
            scales: {
                x: isLine ? { ...numericAxis(across), title } : { title, offset: true, grid: { display: false } },
                y,
            },
            plugins: {
                legend: { display: series[0].label !== "" },
                tooltip: {
                    filter: (item) => item.parsed.y !== null,
                    callbacks: {
                        title: ([item]) => item && `${across.name} ${across.values[item.dataIndex].label}`,
                        label: ({ dataset, parsed }) =>
                            [dataset.label, spell(parsed.y ?? 0)].filter(Boolean).join(": "),
                    },
                },
            },
        },
    });
}

/** An axis with a tick at each value that was tried. @param {Variable} variable Its values are in rising order. */
function numericAxis({ values }) {
    const labels = new Map(values.map(({ number, label }) => [number ?? 0, label]));
    const numbers = [...labels.keys()];
    const isWide = numbers[0] > 0 && greatest(numbers) >= WIDE_RANGE * numbers[0];
    return {
        type: isWide ? /** @type {const} */ ("logarithmic") : /** @type {const} */ ("linear"),
        min: numbers[0],
        max: numbers.at(-1),
        afterBuildTicks: (/** @type {{ticks: object[]}} */ it) => (it.ticks = numbers.map((value) => ({ value }))),
        ticks: { callback: (/** @type {string | number} */ value) => labels.get(Number(value)) },
    };
}

/** @param {Variable} across @param {Series[]} series @param {(value: number) => string} spell */
function figures(across, series, spell) {
    /** @type {Column<number>[]} */
    const columns = [
        { id: "variable", title: across.name, class: "", key: (at) => at, cell: (at) => across.values[at].label },
        ...series.map(({ label, values }, index) => ({
            ...numberColumn(`series-${index}`, label || "Value", (/** @type {number} */ at) => values[at], { spell }),
            class: "number wrapped",
        })),
    ];
    return new Table("figures", columns, [...across.values.keys()]).element;
}
