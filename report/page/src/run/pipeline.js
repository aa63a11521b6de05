// A window of the pipeline, cycle by cycle: which TC issued which instruction, and why the others waited.

import { anchor, code, div, element, span } from "pwb/dom.js";
import { counted, greatest, grouped } from "pwb/numbers.js";
import { address, choice, choose } from "pwb/route.js";
import { section } from "pwb/sections.js";
import { themed } from "pwb/ui/colours.js";
import { caption, card, facts, keyedButton, marked, nothing, notice, swatch, switcher } from "pwb/ui/parts.js";
import { Table } from "pwb/ui/table.js";
import { hideTip, showTip } from "pwb/ui/tip.js";

/** How many cycles are shown at a time. */
const CYCLES = 100;
const ISSUE = "issue";

/** @param {Run} run */
export async function pipelineView(run) {
    const pipeline = await section("pipeline");
    if (pipeline.spans.length === 0) {
        const command = code("pwb run --pipeline FUNCTION");
        return card(
            null,
            nothing("This run kept no window of its pipeline. ", command, " keeps one, from a function's entry."),
        );
    }
    const starts = pageStarts(pipeline.spans);
    const page = Math.max(
        0,
        starts.findLastIndex((start) => start <= Number(choice("cycle"))),
    );
    const from = starts[page];
    const spans = pipeline.spans.filter((it) => it.end > from && it.start < from + CYCLES);
    const to = Math.min(from + CYCLES, greatest(spans.map((it) => it.end)));
    const shown = new Excerpt(run, pipeline, spans, from, to);

    const layout = switcher("layout", [
        ["cycles", "By cycle"],
        ["instructions", "By instruction"],
    ]);
    /** @param {string} words @param {string} key @param {number | undefined} cycle */
    const turn = (words, key, cycle) =>
        Object.assign(
            keyedButton(words, key, () => choose({ cycle: cycle ?? null })),
            { disabled: cycle === undefined },
        );
    const buttons = [turn("Earlier", "[", starts[page - 1]), turn("Later", "]", starts[page + 1])];
    return [
        pipeline.omission && notice(pipeline.omission),
        card(
            [marked(`Cycles ${grouped(from)} to ${grouped(to - 1)}`, false), div("apart", layout.control, buttons)],
            shown.key(),
            layout.chosen === "cycles" ? shown.byCycle() : shown.byInstruction(),
            caption(
                "Each cycle is counted under one cause, which is in full colour. An instruction leads to its code.",
            ),
        ),
    ];
}

/** The first cycle of each page. Idle cycles were not kept, so pages skip them. @param {PipelineSpan[]} spans */
function pageStarts(spans) {
    const starts = [spans[0].start];
    for (const { start, end } of spans) {
        for (let next; (next = starts[starts.length - 1] + CYCLES) < end;) starts.push(Math.max(next, start));
    }
    return starts;
}

/** The spans of one page. */
class Excerpt {
    /** @param {Run} run @param {Pipeline} pipeline @param {PipelineSpan[]} spans @param {number} from @param {number} to */
    constructor(run, pipeline, spans, from, to) {
        this.run = run;
        this.pipeline = pipeline;
        this.spans = spans;
        this.from = from;
        this.to = to;
        this.tcs = [...new Set(spans.map((it) => it.tc))].sort((a, b) => a - b);
    }

    key() {
        const states = [...new Set(this.spans.map((it) => it.state))].sort();
        return div(
            "states",
            facts(states.map((state) => [[swatch(this.#colour(state)), state], this.pipeline.meanings[state]])),
        );
    }

    /** A column for each TC. Cycles in which nothing changes share a row. */
    byCycle() {
        const edges = new Set(this.spans.flatMap((it) => [Math.max(it.start, this.from), Math.min(it.end, this.to)]));
        const rows = [...edges]
            .sort((a, b) => a - b)
            .map((start, at, all) => ({
                start,
                end: all[at + 1],
                spans: this.spans.filter((it) => it.start <= start && start < it.end),
            }));
        /** @type {Column<(typeof rows)[number]>[]} */
        const columns = [
            {
                id: "cycle",
                title: "Cycle",
                class: "cycle",
                cell: ({ start, end }) => [grouped(start), end > start + 1 && span("note", ` ×${end - start}`)],
            },
            ...this.tcs.map((tc) => ({
                id: `tc-${tc}`,
                title: `TC ${tc}`,
                class: "slot",
                cell: (/** @type {{spans: PipelineSpan[]}} */ row) =>
                    row.spans.filter((it) => it.tc === tc).map((it) => this.#slot(it)),
            })),
        ];
        return new Table(
            "pipeline",
            columns,
            rows.filter((row) => row.spans.length > 0 && row.start < this.to),
        ).element;
    }

    /** A row for each execution of an instruction, with time running to the right. */
    byInstruction() {
        /** @type {Map<number, PipelineSpan[]>} */
        const executions = new Map();
        for (const it of this.spans) executions.set(it.sequence, [...(executions.get(it.sequence) ?? []), it]);
        /** @type {(Column<PipelineSpan[]> | false)[]} */
        const columns = [
            this.tcs.length > 1 && {
                id: "tc",
                title: "TC",
                class: "",
                key: ([it]) => it.tc,
                cell: ([it]) => String(it.tc),
            },
            {
                id: "function",
                title: "Function",
                class: "owner minor",
                cell: ([it]) => this.pipeline.code[it.instruction].name,
            },
            { id: "instruction", title: "Instruction", class: "", cell: ([it]) => this.#instruction(it) },
            { id: "time", title: "Cycles →", class: "track", cell: (spans) => this.#track(spans) },
        ];
        return new Table("pipeline", columns, [...executions.values()], { shown: Infinity }).element;
    }

    /** @param {PipelineSpan} it */
    #slot(it) {
        const misses = it.misses && span("worse", ` ${it.misses.replaceAll(" ", ", ").replaceAll("_misses", " miss")}`);
        return this.#painted(it, it.state === ISSUE ? [this.#instruction(it), misses] : it.state);
    }

    /** @param {PipelineSpan[]} spans */
    #track(spans) {
        const cycles = this.to - this.from;
        const track = div(
            "cells",
            ...spans.map((it) => {
                const [start, end] = [Math.max(it.start, this.from), Math.min(it.end, this.to)];
                const bar = this.#painted(it, (end - start) / cycles > 0.06 && it.state);
                Object.assign(bar.style, {
                    left: `${(100 * (start - this.from)) / cycles}%`,
                    width: `${(100 * (end - start)) / cycles}%`,
                });
                return bar;
            }),
        );
        track.style.setProperty("--cycles", String(cycles));
        return track;
    }

    /** @param {PipelineSpan} it @param {Content} content */
    #painted(it, content) {
        const mousemove = (/** @type {MouseEvent} */ event) => showTip(event, this.#details(it));
        const classes = `state${it.isCharged ? " charged" : ""}${it.state === ISSUE ? " issue" : ""}`;
        const made = element("div", { class: classes, mousemove, mouseleave: hideTip }, content);
        made.style.setProperty("--colour", this.#colour(it.state));
        return made;
    }

    /** @param {PipelineSpan} it */
    #instruction(it) {
        const { function: id, address: line, text } = this.pipeline.code[it.instruction];
        // A function has no counts if it ran only while nothing was collected.
        return code(this.run.byId.has(id) ? anchor(address("code", { function: id, line }), text) : text);
    }

    /** @param {PipelineSpan} it */
    #details(it) {
        const { name, address, text } = this.pipeline.code[it.instruction];
        return [
            div("strong", `${it.state}, for ${counted(it.end - it.start, "cycle")} from ${grouped(it.start)}`),
            div("note", this.pipeline.meanings[it.state]),
            div("", code(text), it.misses && span("worse", ` ${it.misses}`)),
            div("note", `${address} in ${name}; thread ${it.tid} on TC ${it.tc}`),
        ];
    }

    /** A cause has the colour that it has in the other views. @param {string} state */
    #colour(state) {
        const cause = this.run.metrics.find((metric) => metric.cause === state);
        return cause ? this.run.colourOf(cause) : themed("rest");
    }
}
