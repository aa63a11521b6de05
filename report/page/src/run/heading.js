// What the views of one function begin with: its name, its costs, and the way to another function.

import { anchor, div, element, fill, span } from "pwb/dom.js";
import { stepThroughRows } from "pwb/keys.js";
import { countOf } from "pwb/metrics.js";
import { grouped, percent } from "pwb/numbers.js";
import { address, currentView } from "pwb/route.js";
import { INCLUSIVE, SELF } from "pwb/run/functions.js";
import { card, facts, searchField } from "pwb/ui/parts.js";
import { Table } from "pwb/ui/table.js";

const SUGGESTIONS = 8;
/** The choices that are about one function, and so do not go along to another. */
export const FORGOTTEN = { search: null, line: null };

/** @param {Run} run @param {Metric} metric @param {RunFunction} it */
export function functionHeading(run, metric, it) {
    /** @param {Counts} counts */
    const cost = (counts) => {
        const count = countOf(metric, counts);
        return [grouped(count), " ", span("note", percent(run.fraction(metric, count)))];
    };
    const links = [
        currentView() !== "code" && anchor(address("code", { function: it.id }), "Code →"),
        currentView() !== "calls" && anchor(address("calls", { function: it.id }), "Callers and callees →"),
        anchor(address("flame", { function: it.id, search: `"${it.name}"` }), "In the flame graph →"),
    ];
    const name = element("h2", { class: "function-name" }, it.name);
    const costs = facts([
        [element("span", { title: SELF }, "Self"), cost(it.own)],
        [element("span", { title: INCLUSIVE }, "Inclusive"), cost(it.inclusive)],
        ["Calls", grouped(it.calls)],
    ]);
    const [field, suggestions] = finder(run, metric);
    const identity = div("identity", name, div("note", it.object, it.file && ` · ${it.file}`));
    return card(
        null,
        div("heading", identity, field),
        suggestions,
        div("heading", div("costs", costs), div("links", links)),
    );
}

/** @param {Run} run @param {Metric} metric */
function finder(run, metric) {
    const suggestions = div("suggestions");
    /** @param {Matcher | null} matches */
    const found = (matches) => {
        if (!matches) return fill(suggestions);
        const functions = run.ranked(metric).filter((it) => matches(it.name, it.object, it.file));
        const columns = [
            run.nameColumn((/** @type {RunFunction} */ it) => it, currentView(), FORGOTTEN),
            run.shareColumn(metric, (/** @type {RunFunction} */ it) => countOf(metric, it.own)),
        ];
        fill(suggestions, new Table("found", columns, functions, { shown: SUGGESTIONS }).element);
    };
    return [searchField("Go to another function", found, () => stepThroughRows(1)), suggestions];
}
