// The callers and the callees of one function.

import { div, span } from "pwb/dom.js";
import { countOf } from "pwb/metrics.js";
import { counted } from "pwb/numbers.js";
import { FORGOTTEN, functionHeading } from "pwb/run/heading.js";
import { section } from "pwb/sections.js";
import { caption, card, marked, nothing } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

/** @param {Run} run @param {Metric} metric */
export async function callsView(run, metric) {
    const chosen = run.chosen(metric);
    if (!chosen) return nothing("No function ran.");
    const calls = await section("calls");
    const callers = calls.filter((call) => call.callee === chosen.id);
    const callees = calls.filter((call) => call.caller === chosen.id);
    return [
        functionHeading(run, metric, chosen),
        div("columns even", side(run, metric, "caller", callers), side(run, metric, "callee", callees)),
        caption(
            "A row has the cost of all that happened during those calls. A recursive call adds none, since its cost ",
            "is already in the outermost call.",
        ),
    ];
}

/** @param {Run} run @param {Metric} metric @param {"caller" | "callee"} end @param {Call[]} calls */
function side(run, metric, end, calls) {
    const cost = (/** @type {Call} */ call) => countOf(metric, call.inclusive);
    const names = run.nameColumn((/** @type {Call} */ call) => run.function(call[end]), "calls", FORGOTTEN);
    /** @type {Column<Call>[]} */
    const columns = [
        { ...names, cell: (call) => [names.cell(call), call.caller === call.callee && span("note", " (recursive)")] },
        numberColumn("calls", "Calls", (call) => call.count),
        numberColumn("cost", marked("Inclusive", metric.exact), cost, { minor: true }),
        run.shareColumn(metric, cost),
    ];
    const table = new Table(`${end}s`, columns, calls, { order: "-cost" });
    return card(counted(calls.length, end), calls.length > 0 && table.element);
}
