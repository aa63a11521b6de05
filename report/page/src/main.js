// Starts the page.

import { diffViews } from "pwb/diff/views.js";
import { experimentViews } from "pwb/experiment/views.js";
import { runViews } from "pwb/run/views.js";
import { section } from "pwb/sections.js";
import { open } from "pwb/shell.js";
import { notice } from "pwb/ui/parts.js";

// A damaged file, or a browser that is too old, must not look like an empty report.
addEventListener("error", (event) => event.error && document.body.prepend(failure(event.error)));
addEventListener("unhandledrejection", (event) => document.body.prepend(failure(event.reason)));

/** @param {unknown} error */
function failure(error) {
    return notice(`This report cannot be shown. The file may be damaged, or the browser too old. ${error}`);
}

const page = await section("page");
if (page.kind === "run") open(page, runViews(page));
else if (page.kind === "diff") open(page, diffViews(page));
else open(page, experimentViews(page));
