// Spans of time in lanes, on an axis of cycles that zooms.

import { div, element, span } from "pwb/dom.js";
import { compact, greatest, grouped } from "pwb/numbers.js";
import { choice, choose } from "pwb/route.js";
import { axis, chart } from "pwb/ui/chart.js";
import { SERIES, seriesColour } from "pwb/ui/colours.js";
import { keyedButton } from "pwb/ui/parts.js";

/** Spans shorter than one part in this many of the width are drawn together. */
const RESOLUTION = 800;
const LANE_HEIGHT = 34;
const AXIS_HEIGHT = 64;
const SHORTEST_DRAG = 4;
const FEWEST_CYCLES = 10;

/** @param {string} description @param {Lane[]} lanes Their spans are in order of time. */
export function lanesChart(description, lanes) {
    const whole = greatest(lanes.map((lane) => lane.spans.at(-1)?.end ?? 0));
    const wanted = [Number(choice("from")), Number(choice("to"))];
    const [from, to] = wanted[0] >= 0 && wanted[0] < wanted[1] ? wanted : [0, whole];
    const bars = lanes.flatMap(({ name, spans }) => coarsened(spans, from, to).map((it) => ({ ...it, name })));
    const colours = Array.from({ length: SERIES }, (_, index) => seriesColour(index));

    /** @param {number} start @param {number} width */
    function zoomTo(start, width) {
        const cycles = Math.min(whole, Math.max(FEWEST_CYCLES, Math.round(width)));
        const first = Math.max(0, Math.min(whole - cycles, Math.round(start)));
        choose(cycles === whole ? { from: null, to: null } : { from: first, to: first + cycles });
    }

    const frame = chart(description, AXIS_HEIGHT + LANE_HEIGHT * lanes.length, {
        type: "bar",
        data: {
            labels: lanes.map((lane) => lane.name),
            datasets: [
                {
                    data: bars.map(({ start, end, name }) => ({
                        x: [Math.max(start, from), Math.min(end, to)],
                        y: name,
                    })),
                    backgroundColor: bars.map((bar) => colours[bar.series % SERIES]),
                    grouped: false,
                    minBarLength: 1,
                    barPercentage: 0.9,
                },
            ],
        },
        options: {
            indexAxis: "y",
            scales: {
                x: {
                    ...axis("cycles since the start ≈", to > 20 * (to - from) ? grouped : compact),
                    min: from,
                    max: to,
                },
                y: { grid: { display: false }, ticks: { autoSkip: false } },
            },
            plugins: {
                legend: { display: false },
                tooltip: {
                    callbacks: {
                        title: ([item]) => bars[item.dataIndex].words,
                        label: ({ dataIndex }) =>
                            `Cycles ${grouped(bars[dataIndex].start)} to ${grouped(bars[dataIndex].end)}`,
                    },
                },
            },
        },
    });
    onDrag(frame, (start, end) => zoomTo(start, end - start));

    const width = to - from;
    const buttons = [
        keyedButton("Earlier", "[", () => zoomTo(from - width / 2, width)),
        keyedButton("Later", "]", () => zoomTo(from + width / 2, width)),
        keyedButton("Zoom in", "+", () => zoomTo(from + width / 4, width / 2)),
        keyedButton("Whole run", "Escape", () => zoomTo(0, whole)),
    ];
    [from === 0, to >= whole, width <= FEWEST_CYCLES, width >= whole].forEach((is, at) => (buttons[at].disabled = is));
    return [div("controls", span("tally", `Cycles ${grouped(from)} to ${grouped(to)}`), div("apart", buttons)), frame];
}

/**
 * The spans in sight, with each run of very short ones joined into one, coloured as its longest.
 * @param {Span[]} spans
 * @param {number} from
 * @param {number} to
 */
function coarsened(spans, from, to) {
    const shortest = (to - from) / RESOLUTION;
    /** @type {(Span & {longest: number, count: number})[]} */
    const joined = [];
    for (const it of spans.filter(({ start, end }) => end > from && start < to)) {
        const last = joined.at(-1);
        const length = it.end - it.start;
        if (last && it.end - last.start < shortest) {
            if (length > last.longest) Object.assign(last, { series: it.series, longest: length });
            Object.assign(last, { end: it.end, words: `${grouped(++last.count)} short stays` });
        } else {
            joined.push({ ...it, longest: length, count: 1 });
        }
    }
    return joined;
}

/** @param {HTMLElement} frame A chart. @param {(start: number, end: number) => void} dragged Given values of its x axis. */
function onDrag(frame, dragged) {
    const band = element("div", { class: "band" });
    /** @type {number | null} */
    let anchor = null;
    const pixelOf = (/** @type {PointerEvent} */ event) => event.clientX - frame.getBoundingClientRect().left;
    const stop = () => {
        anchor = null;
        band.remove();
    };
    frame.classList.add("draggable");
    frame.addEventListener("pointerdown", (event) => {
        anchor = event.button === 0 ? pixelOf(event) : null;
        frame.querySelector("canvas")?.setPointerCapture(event.pointerId);
    });
    frame.addEventListener("pointermove", (event) => {
        if (anchor === null) return;
        const pixel = pixelOf(event);
        Object.assign(band.style, { left: `${Math.min(anchor, pixel)}px`, width: `${Math.abs(pixel - anchor)}px` });
        frame.append(band);
    });
    frame.addEventListener("pointercancel", stop);
    frame.addEventListener("pointerup", (event) => {
        const pixels = [anchor ?? pixelOf(event), pixelOf(event)].sort((a, b) => a - b);
        const scale = Chart.getChart(/** @type {HTMLCanvasElement} */ (frame.firstChild))?.scales.x;
        const [start, end] = pixels.map((pixel) => scale?.getValueForPixel(pixel) ?? 0);
        stop();
        if (pixels[1] - pixels[0] >= SHORTEST_DRAG) dragged(start, end);
    });
}
