// How the rate of an event, and the causes of cycles, changed as the run went on.

import { div } from "pwb/dom.js";
import { countOf, frequencies } from "pwb/metrics.js";
import { counted, grouped, percent, ratio, sum } from "pwb/numbers.js";
import { choice } from "pwb/route.js";
import { section } from "pwb/sections.js";
import { axis, chart } from "pwb/ui/chart.js";
import { seriesColour } from "pwb/ui/colours.js";
import { caption, card, marked, menu, nothing } from "pwb/ui/parts.js";

/** Both charts keep this many pixels for their upright axis, so that their times line up. */
const AXIS_WIDTH = 76;

/** @param {Run} run @param {Metric} metric */
export async function timeView(run, metric) {
    const stretches = await section("timeline");
    const measures = frequencies(run.metrics, metric);
    if (stretches.length === 0 || measures.length === 0) return nothing("This run has no timeline.");
    const measure = measures.find((it) => it.id === choice("measure")) ?? measures[0];
    const title = marked(`${metric.name} ${measure.words}`, measure.exact);
    const rate = { label: title, colour: seriesColour(0), of: measure.of };
    // The timeline also has what was not collected, and so may have causes that the totals lack.
    const all = new Set([...run.causes, ...run.metrics.filter((it) => it.cause !== null)]);
    const present = [...all].filter((cause) => stretches.some(({ counts }) => countOf(cause, counts) > 0));
    const causes = present.map((cause) => ({
        label: cause.cause ?? "",
        colour: run.colourOf(cause),
        of: (/** @type {Counts} */ counts) =>
            ratio(countOf(cause, counts), sum(present.map((it) => countOf(it, counts)))),
    }));
    /** @type {[string, string][]} */
    const options = measures.map((it) => [it.id, it.words]);
    return [
        card(
            [title, div("apart", menu("Show", "measure", options, measure.id))],
            steps(title, stretches, [rate], measure.spell, false),
            caption(
                `The run is cut into ${counted(stretches.length, "span")} of time, each drawn at its mean. The charts have all that ran, even outside any regions that were collected.`,
            ),
        ),
        causes.length > 0 &&
            card(marked("Cycles by cause", false), steps("Cycles by cause", stretches, causes, percent, true)),
    ];
}

/**
 * @param {string} title
 * @param {Stretch[]} stretches
 * @param {{label: string, colour: string, of: (counts: Counts) => number | null}[]} series
 * @param {(value: number) => string} spell
 * @param {boolean} areShares Whether the series add up to a whole.
 */
function steps(title, stretches, series, spell, areShares) {
    // Chart.js stacks points by their x, which the two sides of a step share, so the series are stacked here.
    const top = (/** @type {number} */ index, /** @type {Counts} */ counts) =>
        areShares ? sum(series.slice(0, index + 1).map(({ of }) => of(counts) ?? 0)) : series[index].of(counts);
    /** @param {{datasetIndex: number, dataIndex: number}} item */
    const valueOf = (item) => series[item.datasetIndex].of(stretches[item.dataIndex / 2].counts);
    const datasets = series.map(({ label, colour }, index) => ({
        label,
        data: stretches.flatMap(({ start, end, counts }) => [start, end].map((x) => ({ x, y: top(index, counts) }))),
        borderColor: colour,
        backgroundColor: areShares ? colour : `${colour}30`,
        borderWidth: areShares ? 0 : 2,
        fill: "origin",
        pointRadius: 0,
        pointHoverRadius: 0,
    }));
    const x = { ...axis("cycles since the start ≈"), min: stretches[0].start, max: stretches.at(-1)?.end };
    const y = axis("", spell);
    // A point belongs to the stretch on its side of the pointer, which Chart.js has no mode of its own to find.
    Chart.Interaction.modes.stretch = (it, event) => {
        const cycle = it.scales.x.getValueForPixel(event.x ?? 0) ?? 0;
        const index = 2 * stretches.findIndex(({ start, end }) => start <= cycle && cycle < end);
        const metas = index < 0 ? [] : it.getSortedVisibleDatasetMetas();
        return metas.map((meta) => ({ element: meta.data[index], datasetIndex: meta.index, index }));
    };
    return chart(title, areShares ? 340 : 280, {
        type: "line",
        data: { datasets },
        options: {
            interaction: { mode: /** @type {any} */ ("stretch") },
            scales: {
                x,
                y: {
                    ...y,
                    min: 0,
                    max: areShares ? 1 : undefined,
                    afterFit: (it) => (it.width = AXIS_WIDTH),
                },
            },
            plugins: {
                legend: { display: areShares, onClick: () => {} },
                tooltip: {
                    filter: (item) => (areShares ? Boolean(valueOf(item)) : valueOf(item) !== null),
                    callbacks: {
                        title: ([item]) => {
                            const stretch = item && stretches[item.dataIndex / 2];
                            return stretch && `Cycles ${grouped(stretch.start)} to ${grouped(stretch.end)}`;
                        },
                        label: (item) => `${item.dataset.label}: ${spell(valueOf(item) ?? 0)}`,
                    },
                },
            },
        },
    });
}
