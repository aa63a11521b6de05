// The columns that explain an event.

import { anchor, div, span } from "pwb/dom.js";
import { address } from "pwb/route.js";
import { accuracy, marked } from "pwb/ui/parts.js";

/** @param {string} view Where an event's name leads. @returns {Column<Metric>[]} */
export function eventColumns(view) {
    /** @param {Metric} metric */
    const explained = ({ name, callgrind, meaning, exact }) => [
        anchor(address(view, { event: name }), name),
        span("instead-of-spare", marked("", exact)),
        callgrind && [" ", span("note alias", `Callgrind's ${callgrind}`)],
        div("meaning", meaning),
    ];
    return [
        { id: "event", title: "Event", class: "prose", key: (metric) => metric.name, cell: explained },
        {
            id: "accuracy",
            title: "Accuracy",
            class: "spare",
            key: (it) => Number(!it.exact),
            cell: (it) => accuracy(it.exact),
        },
    ];
}
