// Why the cycles were spent, in the run and in each function.

import { anchor, div, element, span } from "pwb/dom.js";
import { countOf, named, perInstruction } from "pwb/metrics.js";
import { grouped, percent, sum } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { cpiColumn } from "pwb/run/functions.js";
import { caption, card, legend, marked, nothing, share, swatch } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";
import { hideTip, showTip } from "pwb/ui/tip.js";

const FUNCTIONS_AT_FIRST = 20;

/** @param {Run} run */
export function causesView(run) {
    const cycles = named(run.metrics, "cycles");
    if (!cycles || run.causes.length === 0) return nothing("This run has no model of cycles.");
    return [wholeRun(run, cycles), byFunction(run, cycles)];
}

/** @param {Run} run @param {Metric} cycles */
function wholeRun(run, cycles) {
    const { totals } = run.page;
    const cpi = {
        spell: (/** @type {number} */ value) => value.toFixed(3),
        hint: "Cycles per instruction",
        minor: true,
    };
    /** @type {Column<Metric>[]} */
    const columns = [
        { id: "cause", title: "Cause", class: "", key: (cause) => cause.cause, cell: (cause) => causeLink(run, cause) },
        { id: "meaning", title: "Meaning", class: "prose", cell: (cause) => cause.meaning },
        numberColumn("cycles", marked("Cycles", false), (cause) => run.total(cause), { minor: true }),
        numberColumn("cpi", marked("CPI", false), (it) => perInstruction(run.metrics, run.total(it), totals), cpi),
        {
            id: "share",
            title: "Share",
            class: "shares",
            cell: (cause) => share(run.fraction(cycles, run.total(cause)), run.colourOf(cause)),
        },
    ];
    return card(
        `${grouped(run.total(cycles))} cycles, by cause`,
        causeBar(run, totals),
        new Table("causes", columns, run.causes, { order: "-cycles" }).element,
        caption("Each cycle has one cause, and all are modelled. A cause leads to the functions that it cost most."),
    );
}

/** @param {Run} run @param {Metric} cycles */
function byFunction(run, cycles) {
    const own = (/** @type {RunFunction} */ it) => countOf(cycles, it.own);
    /** @type {Column<RunFunction>[]} */
    const columns = [
        run.nameColumn((it) => it, "code", { event: cycles.name }),
        numberColumn("self", marked("Self cycles", false), own, { minor: true }),
        run.shareColumn(cycles, own, true),
        cpiColumn(run, (it) => it.own, false),
        { id: "causes", title: "Causes", class: "stacked", cell: (it) => causeBar(run, it.own) },
    ];
    const functions = run.ranked(cycles).filter((it) => own(it) > 0);
    const table = new Table("order", columns, functions, { order: "-self", shown: FUNCTIONS_AT_FIRST });
    return card(
        "By function",
        table.searchable(
            "function",
            (it) => [it.name, it.object, it.file],
            legend(run.causes.map((cause) => [cause.cause ?? "", run.colourOf(cause)])),
        ),
    );
}

/** @param {Run} run @param {Metric} cause */
export function causeLink(run, cause) {
    return span("keyed", swatch(run.colourOf(cause)), anchor(address("functions", { event: cause.name }), cause.cause));
}

/** Some cycles as a bar, with a stretch for each cause. @param {Run} run @param {Counts} counts */
export function causeBar(run, counts) {
    const total = sum(run.causes.map((cause) => countOf(cause, counts)));
    const stretches = run.causes.map((cause) => {
        const cycles = countOf(cause, counts);
        if (cycles === 0) return null;
        const words = `${cause.cause}: ${grouped(cycles)} cycles (${percent(cycles / total)})`;
        const mousemove = (/** @type {MouseEvent} */ event) => showTip(event, div("strong", words), cause.meaning);
        const stretch = element("span", { role: "img", "aria-label": words, mousemove, mouseleave: hideTip });
        Object.assign(stretch.style, { width: `${(100 * cycles) / total}%`, background: run.colourOf(cause) });
        return stretch;
    });
    return div("stack", stretches);
}
