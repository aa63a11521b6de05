// The views of two runs, a base and a new one.

import { flameView } from "pwb/diff/flame.js";
import { functionsView } from "pwb/diff/functions.js";
import { eventsView, summaryView } from "pwb/diff/summary.js";

/** @param {DiffPage} page @returns {View[]} */
export function diffViews(page) {
    return [
        { id: "summary", title: "Summary", hasEvent: false, render: () => summaryView(page) },
        { id: "functions", title: "Functions", hasEvent: true, render: (metric) => functionsView(page, metric) },
        { id: "flame", title: "Flame graph", hasEvent: true, render: (metric) => flameView(page, metric) },
        { id: "events", title: "Events", hasEvent: false, render: () => eventsView(page) },
    ];
}
