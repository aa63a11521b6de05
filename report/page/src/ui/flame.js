// A flame graph, with its root at the top. Only the rows in sight are drawn, so a tree may be of any depth.

import { div, element, fill, isTaken, targetOf } from "pwb/dom.js";
import { counted, percent, ratio, sum } from "pwb/numbers.js";
import { choice, choose } from "pwb/route.js";
import { childrenByWidth, layOut, outermost } from "pwb/ui/flame-layout.js";
import { keyedButton, nothing, searchField } from "pwb/ui/parts.js";
import { hideTip, showTip } from "pwb/ui/tip.js";

const ROW_HEIGHT = 22;
/** In pixels: the narrowest frame that is drawn, and that is labelled. */
const NARROWEST = 1;
const NARROWEST_LABEL = 28;
const LETTER_WIDTH = 7;
/** How many rows are drawn beyond either edge, and how many callers are left in sight by a zoom. */
const SPARE_ROWS = 8;
const CALLERS_IN_SIGHT = 3;

export class Flame {
    #canvas = div("frames");
    #details = element("div", { class: "details", "aria-live": "polite" });
    #tally = element("span", { class: "tally", role: "status" });
    /** @type {Frame[][]} */
    #rows = [];
    /** @type {boolean[] | null} For each node, while there is a search. */
    #isFound = null;
    /** @type {number[]} The outermost nodes that the search found, the widest first. */
    #found = [];
    #next = keyedButton("Zoom to the next", "n", () => {
        this.#zoomTo(this.#found[(this.#found.indexOf(this.#zoomed) + 1) % this.#found.length] ?? null);
    });
    #viewport;
    #children;
    #zoomed;
    #cursor;

    /** @param {FlameTree} tree */
    constructor(tree) {
        this.tree = tree;
        this.#children = childrenByWidth(tree);
        const wanted = Number(choice("zoom"));
        this.#zoomed = this.#cursor = tree.widths[wanted] > 0 ? wanted : 0;
        this.#viewport = element(
            "div",
            {
                id: "flame",
                tabindex: 0,
                role: "application",
                "aria-label": "Flame graph. The arrow keys move, and Enter zooms.",
                scroll: () => this.#draw(),
                keydown: (/** @type {KeyboardEvent} */ event) => this.#press(event),
                click: (/** @type {MouseEvent} */ event) => this.#zoomTo(nodeOf(event)),
                mousemove: (/** @type {MouseEvent} */ event) => this.#hover(event),
                mouseleave: hideTip,
            },
            this.#canvas,
        );
    }

    /** @param {...Content} controls Further ones, to go beside the search. */
    render(...controls) {
        if (this.tree.widths[0] === 0) return nothing("This event never occurred.");
        new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect.width)).observe(this.#canvas);
        const search = searchField("Highlight functions", this.#highlight.bind(this), () => this.#viewport.focus());
        const reset = keyedButton("Zoom out", "Escape", () => this.#zoomTo(0));
        reset.disabled = this.#zoomed === 0;
        fill(this.#details, this.tree.details(this.#cursor));
        return [
            div("controls", search, this.#tally, this.#next, div("apart", controls, reset)),
            this.#details,
            this.#viewport,
        ];
    }

    /** @param {number} width */
    #resize(width) {
        if (width === 0) return;
        const isFirst = this.#rows.length === 0;
        this.#rows = layOut(this.tree, this.#children, this.#zoomed, NARROWEST / width);
        // A change of size within the observer's own callback would be reported as an error.
        requestAnimationFrame(() => {
            this.#canvas.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
            const subject = this.#zoomed || (this.#found[0] ?? 0);
            if (isFirst) this.#viewport.scrollTop = (this.#depthOf(subject) - CALLERS_IN_SIGHT) * ROW_HEIGHT;
            this.#draw();
        });
    }

    #draw() {
        const { scrollTop, clientHeight, clientWidth } = this.#viewport;
        const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
        const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
        const rows = this.#rows.slice(first, end);
        fill(this.#canvas, ...rows.map((row, at) => row.map((frame) => this.#box(frame, first + at, clientWidth))));
    }

    /** @param {Frame} frame @param {number} depth @param {number} pixels */
    #box({ node, left, width, isCaller }, depth, pixels) {
        const box = div(
            "frame",
            width * pixels >= NARROWEST_LABEL &&
                (node === 0 ? "all" : label(this.tree.functionAt(node), width * pixels)),
        );
        box.dataset.node = String(node);
        box.classList.toggle("caller", isCaller);
        box.classList.toggle("thin", width * pixels < NARROWEST_LABEL);
        box.classList.toggle("cursor", node === this.#cursor);
        if (this.#isFound) box.classList.add(this.#isFound[node] ? "found" : "not-found");
        Object.assign(box.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * ROW_HEIGHT}px` });
        box.style.setProperty("--colour", this.tree.colour(node));
        return box;
    }

    /** @param {Matcher | null} matches */
    #highlight(matches) {
        const { tree } = this;
        const isMatch = (/** @type {Named} */ it) => matches?.(it.name, it.object) ?? false;
        this.#isFound = matches && tree.parents.map((_, node) => node > 0 && isMatch(tree.functionAt(node)));
        const found = this.#isFound ? outermost(tree, this.#isFound).filter((node) => tree.widths[node] > 0) : [];
        this.#found = found.sort((a, b) => tree.widths[b] - tree.widths[a]);
        const share = percent(ratio(sum(found.map((node) => tree.widths[node])), tree.widths[0]));
        fill(this.#tally, matches && `${counted(found.length, "frame")}, with ${share} of the whole`);
        this.#next.hidden = found.length === 0;
        this.#draw();
    }

    /** @param {MouseEvent} event */
    #hover(event) {
        const node = nodeOf(event);
        if (node === null) hideTip();
        else showTip(event, this.tree.details(node));
    }

    /** @param {number | null} node */
    #zoomTo(node) {
        if (node !== null) choose({ zoom: node || null, ...this.tree.choices(node) });
    }

    /** @param {KeyboardEvent} event */
    #press(event) {
        if (isTaken(event)) return;
        const depth = this.#depthOf(this.#cursor);
        const row = this.#rows[depth] ?? [];
        const at = row.findIndex((frame) => frame.node === this.#cursor);
        /** @type {Record<string, number | undefined>} */
        const moves = {
            ArrowUp: this.tree.parents[this.#cursor],
            ArrowDown: this.#rows[depth + 1]?.find((frame) => this.tree.parents[frame.node] === this.#cursor)?.node,
            ArrowLeft: row[at - 1]?.node,
            ArrowRight: row[at + 1]?.node,
        };
        if (event.key === "Enter") this.#zoomTo(this.#cursor);
        else if (event.key in moves) this.#moveTo(moves[event.key] ?? this.#cursor);
        else return;
        event.preventDefault();
    }

    /** @param {number} node */
    #moveTo(node) {
        this.#cursor = node;
        const top = this.#depthOf(node) * ROW_HEIGHT;
        const { scrollTop, clientHeight } = this.#viewport;
        this.#viewport.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
        fill(this.#details, this.tree.details(node));
        this.#draw();
    }

    /** @param {number} node */
    #depthOf(node) {
        let depth = 0;
        for (let at = node; at !== 0; at = this.tree.parents[at]) depth++;
        return depth;
    }
}

/** @param {MouseEvent} event */
function nodeOf(event) {
    const frame = targetOf(event, ".frame");
    return frame && Number(frame.dataset.node);
}

/** A name that does not fit loses its types, and then its outer scopes. @param {Named} it @param {number} pixels */
function label(it, pixels) {
    const fits = (/** @type {string} */ text) => text.length * LETTER_WIDTH <= pixels;
    if (fits(it.name)) return it.name;
    const scopes = (it.bare ?? it.name).split("::");
    while (scopes.length > 1 && !fits(scopes.join("::"))) scopes.shift();
    return scopes.join("::");
}
