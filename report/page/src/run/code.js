// The source and the disassembly of one function, side by side. Choosing a row in either marks its partners in the other.

import { anchor, div, span } from "pwb/dom.js";
import { countOf } from "pwb/metrics.js";
import { counted, percent, ratio } from "pwb/numbers.js";
import { address, choice, remember } from "pwb/route.js";
import { FORGOTTEN, functionHeading } from "pwb/run/heading.js";
import { Listing } from "pwb/run/listing.js";
import { section } from "pwb/sections.js";
import { caption, card, keyedButton, nothing, notice, switcher } from "pwb/ui/parts.js";

/** @param {Run} run @param {Metric} metric */
export async function codeView(run, metric) {
    const chosen = run.chosen(metric);
    if (!chosen) return nothing("No function ran.");
    const heading = functionHeading(run, metric, chosen);
    if (chosen.code === null) {
        return [heading, notice("This function's code was left out to keep the file small. pwb annotate shows it.")];
    }
    const code = (await section(`code-${chosen.code}`))[chosen.id];
    const { chosen: panes, control } = switcher("panes", [
        ["both", "Both"],
        ["source", "Source"],
        ["disassembly", "Disassembly"],
    ]);
    const hasSource = code.files.length > 0;
    const total = countOf(metric, chosen.own);
    /** @type {Listing[]} */
    const listings = [];
    /** @param {string} place @param {Listing | null} origin */
    const select = (place, origin) => {
        remember({ line: place });
        listings.forEach((listing) => listing.mark(place, listing !== origin));
    };
    if (hasSource && panes !== "disassembly") {
        listings.push(new Listing("Source", run, metric, total, sourceRows(run, code), select));
    }
    if (!hasSource || panes !== "source") {
        listings.push(new Listing("Disassembly", run, metric, total, instructionRows(run, chosen, code), select));
    }

    const costliest = listings[0].placesByCost();
    /** @param {number} step */
    const stepBy = (step) => {
        const next = costliest[costliest.indexOf(choice("line") ?? costliest[0]) + step];
        if (next) select(next, null);
    };
    const buttons = [
        keyedButton("Costlier", "p", () => stepBy(-1)),
        keyedButton("Next costliest", "n", () => stepBy(1)),
    ];
    listings.forEach((listing) => listing.mark(choice("line") ?? costliest[0], true));
    const cautions = code.files.flatMap((file) => (file.caution ? `${file.path} ${file.caution}.` : []));
    return [
        heading,
        card(
            null,
            div(
                "controls",
                hasSource ? control : span("note", "This code has no line information."),
                div("apart", buttons),
            ),
            cautions.length > 0 &&
                notice(
                    cautions.slice(0, 2).join("\n"),
                    cautions.length > 2 && `\nSo it is with ${counted(cautions.length - 2, "more file")}.`,
                ),
            run.page.sitesCaution && notice(run.page.sitesCaution),
            div("panes", ...listings.map((listing) => listing.element)),
            caption(
                `Orange is the row's own ${metric.name}, and % its share of the function's. Blue is the inclusive cost of a `,
                "call or of inlined code. Point at a count for the other events. Only instructions that ran are listed.",
            ),
        ),
    ];
}

/** @param {Run} run @param {FunctionCode} code */
function sourceRows(run, code) {
    /** @type {Map<string | undefined, string[]>} */
    const addresses = new Map();
    for (const { line, address } of code.instructions) {
        const place = line?.join(":");
        if (!addresses.get(place)?.push(address)) addresses.set(place, [address]);
    }
    return code.files.flatMap(({ path, lines }, file) => {
        /** @type {ListingRow[]} */
        const rows = [{ kind: "file", text: path }];
        lines.forEach(({ number, text, own, calls, inlined }, at) => {
            const place = `${file}:${number}`;
            if (at > 0 && lines[at - 1].number !== number - 1) rows.push({ kind: "gap", text: "⋯" });
            rows.push({
                kind: "code",
                place,
                partners: addresses.get(place) ?? [],
                label: String(number),
                text,
                counts: own,
            });
            for (const [name, counts] of inlined) rows.push({ kind: "call", text: `↳ ${name}, inlined`, counts });
            rows.push(...calls.map((site) => callRow(run, site)));
        });
        return rows;
    });
}

/** @param {Run} run @param {RunFunction} owner @param {FunctionCode} code */
function instructionRows(run, owner, code) {
    const instructions = run.metrics.find((metric) => metric.name === "instructions");
    const addresses = new Set(code.instructions.map((it) => it.address));
    return code.instructions.flatMap((it) => {
        const runs = instructions ? countOf(instructions, it.own) : 0;
        const target = it.target !== null && addresses.has(it.target) && it.text.endsWith(it.target) ? it.target : null;
        const text = [
            target === null
                ? it.text
                : [
                      it.text.slice(0, -target.length),
                      anchor(address("code", { function: owner.id, line: target }), target),
                  ],
            it.taken !== null && span("note", `  taken ${percent(ratio(it.taken, runs))}`),
        ];
        const partners = it.line ? [it.line.join(":")] : [];
        /** @type {ListingRow[]} */
        const rows = it.followsGap ? [{ kind: "gap", text: "⋯" }] : [];
        rows.push({ kind: "code", place: it.address, partners, label: it.address, text, counts: it.own });
        return [...rows, ...it.calls.map((site) => callRow(run, site))];
    });
}

/** @param {Run} run @param {Site} site @returns {ListingRow} */
function callRow(run, { callee, count, inclusive }) {
    return {
        kind: "call",
        text: [`↳ ${counted(count, "call")} to `, run.link(run.function(callee), "code", FORGOTTEN)],
        counts: inclusive,
    };
}
