// Which thread ran on which TC and when, and what each of them counted.

import { div, span } from "pwb/dom.js";
import { countOf } from "pwb/metrics.js";
import { counted } from "pwb/numbers.js";
import { rateColumns } from "pwb/run/functions.js";
import { section } from "pwb/sections.js";
import { seriesColour } from "pwb/ui/colours.js";
import { lanesChart } from "pwb/ui/lanes.js";
import { caption, card, legend, marked, nothing, notice, swatch, switcher } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

const MOST_LANES = 64;

/** @param {Run} run @param {Metric} metric */
export async function threadsView(run, metric) {
    const schedule = await section("schedule");
    return [
        timeline(schedule),
        shares(run, metric, "thread", schedule.threads),
        schedule.tcs.length > 1 && shares(run, metric, "TC", schedule.tcs),
    ];
}

/** @param {Schedule} schedule */
function timeline({ threads, tcs, stays, omission }) {
    if (stays.length === 0) return card("Who ran when", nothing("This run has no record of its schedule."));
    const { chosen, control } = switcher("lanes", [
        ["tc", "By TC"],
        ["thread", "By thread"],
    ]);
    const isByTc = chosen === "tc" && tcs.length > 0;
    const owners = isByTc ? tcs : threads;
    /** @type {Lane[]} */
    const lanes = owners.slice(0, MOST_LANES).map(({ name }) => ({ name, spans: [] }));
    for (const [tc, thread, start, end] of stays) {
        const words = tcs.length > 0 ? `${threads[thread].name} on ${tcs[tc].name}` : threads[thread].name;
        lanes[isByTc ? tc : thread]?.spans.push({ start, end, series: thread, words });
    }
    return card(
        [marked("Who ran when", false), tcs.length > 0 && div("apart", control)],
        omission && notice(omission),
        owners.length > lanes.length && notice(`Only the first ${lanes.length} threads have a lane.`),
        lanesChart("Which thread ran when", lanes),
        isByTc && threads.length <= MOST_LANES && legend(threads.map(({ name }, at) => [name, seriesColour(at)])),
        caption(
            "A bar is a stay of a thread on a processor or hardware thread context (TC). Drag across the chart to zoom.",
        ),
    );
}

/** @param {Run} run @param {Metric} metric @param {string} noun @param {Share[]} rows */
function shares(run, metric, noun, rows) {
    const cost = (/** @type {Share} */ row) => countOf(metric, row.counts);
    const colours = new Map(noun === "thread" ? rows.map((row, at) => [row, at]) : []);
    /** @param {Share} row */
    const cell = (row) => span("keyed", colours.has(row) && swatch(seriesColour(colours.get(row) ?? 0)), row.name);
    /** @type {Column<Share>[]} */
    const columns = [
        { id: "name", title: "Name", class: "name", key: (row) => row.name, cell },
        numberColumn("cost", marked(metric.name, metric.exact), cost),
        run.shareColumn(metric, cost),
        ...rateColumns(run, metric, (/** @type {Share} */ row) => row.counts),
    ];
    return card(counted(rows.length, noun), new Table(`${noun.toLowerCase()}s`, columns, rows).element);
}
