// The views of one run.

import { callsView } from "pwb/run/calls.js";
import { causesView } from "pwb/run/causes.js";
import { codeView } from "pwb/run/code.js";
import { eventsView } from "pwb/run/events.js";
import { flameView } from "pwb/run/flame.js";
import { functionsView } from "pwb/run/functions.js";
import { pipelineView } from "pwb/run/pipeline.js";
import { Run } from "pwb/run/run.js";
import { summaryView } from "pwb/run/summary.js";
import { threadsView } from "pwb/run/threads.js";
import { timeView } from "pwb/run/time.js";

/** @param {RunPage} page @returns {View[]} */
export function runViews(page) {
    const run = new Run(page);
    /** @type {View[]} */
    const ofTime = [
        { id: "time", title: "Over time", hasEvent: true, render: (metric) => timeView(run, metric) },
        { id: "threads", title: "Threads", hasEvent: true, render: (metric) => threadsView(run, metric) },
    ];
    if (page.isMips)
        ofTime.push({ id: "pipeline", title: "Pipeline", hasEvent: false, render: () => pipelineView(run) });
    return [
        { id: "summary", title: "Summary", hasEvent: false, render: () => summaryView(run) },
        { id: "functions", title: "Functions", hasEvent: true, render: (metric) => functionsView(run, metric) },
        { id: "flame", title: "Flame graph", hasEvent: true, render: (metric) => flameView(run, metric) },
        { id: "calls", title: "Calls", hasEvent: true, render: (metric) => callsView(run, metric) },
        { id: "code", title: "Code", hasEvent: true, render: (metric) => codeView(run, metric) },
        { id: "causes", title: "Cycles by cause", hasEvent: false, render: () => causesView(run) },
        ...(page.isWhole ? ofTime : []),
        { id: "events", title: "Events", hasEvent: false, render: () => eventsView(run) },
    ];
}
