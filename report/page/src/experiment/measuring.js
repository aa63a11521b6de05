// What is measured in each run of an experiment: an event of the whole run or of a function, as a count or a rate.

import { countOf, frequencies } from "pwb/metrics.js";
import { grouped } from "pwb/numbers.js";
import { choice } from "pwb/route.js";
import { section } from "pwb/sections.js";
import { menu } from "pwb/ui/parts.js";

/** @param {ExperimentPage} page @param {Metric} metric */
export async function measuring(page, metric) {
    /** @type {Measure[]} */
    const measures = [
        {
            id: "count",
            words: "as a count",
            exact: metric.exact,
            of: (counts) => countOf(metric, counts),
            spell: grouped,
        },
        ...frequencies(page.metrics, metric),
    ];
    const measure = measures.find((it) => it.id === choice("measure")) ?? measures[0];
    const wanted = page.functions.findIndex((_, at) => String(at) === choice("function"));
    const counts = await section(wanted < 0 ? "counts" : `counts-${wanted}`);
    const countsByRun = new Map(page.runs.map((run, at) => [run, counts[at]]));

    /** Null for a run that lacks the function or whose core lacks the event. @param {Trial} run */
    function valueOf(run) {
        const counts = countsByRun.get(run);
        if (!counts || metric.columns.some((column) => counts[column] === null)) return null;
        return measure.of(/** @type {Counts} */ (counts));
    }

    /** @type {[string, string][]} */
    const scopes = page.functions.map((it, at) => [String(at), `${it.short ?? it.name} ${it.note}`]);
    const controls = [
        scopes.length > 0 &&
            menu("In", "function", [["", "the whole run"], ...scopes], wanted < 0 ? "" : String(wanted)),
        menu(
            "Show",
            "measure",
            measures.map((it) => [it.id, it.words]),
            measure.id,
        ),
    ];
    const title = measure === measures[0] ? metric.name : `${metric.name} ${measure.words}`;
    return { title, controls, measure, valueOf, within: page.functions[wanted] };
}
