// Chart.js, in the page's own colours and number formats.

import { div, element } from "pwb/dom.js";
import { compact } from "pwb/numbers.js";
import { themed } from "pwb/ui/colours.js";

/**
 * @param {string} description For those who cannot see it.
 * @param {number} height In pixels.
 * @param {ChartConfiguration} configuration
 */
export function chart(description, height, configuration) {
    const { defaults } = Chart;
    Object.assign(defaults, { animation: false, maintainAspectRatio: false, locale: "en-US" });
    Object.assign(defaults, { color: themed("muted"), borderColor: themed("line") });
    defaults.font.family = getComputedStyle(document.body).fontFamily;
    Object.assign(defaults.plugins.legend, { position: "bottom" });
    Object.assign(defaults.plugins.legend.labels, { boxWidth: 12, boxHeight: 12, padding: 14 });
    Object.assign(defaults.plugins.tooltip, { boxPadding: 4, padding: 10 });

    const canvas = element("canvas", { role: "img", "aria-label": description });
    const frame = div("chart", canvas);
    frame.style.height = `${height}px`;
    new Chart(canvas, configuration);
    return frame;
}

/** Frees the charts that have left the page. */
export function discardCharts() {
    for (const it of Object.values(Chart.instances)) {
        if (!it.canvas.isConnected) it.destroy();
    }
}

/**
 * An axis of figures.
 * @param {string} title
 * @param {(value: number) => string} spell
 */
export function axis(title, spell = compact) {
    return {
        type: /** @type {const} */ ("linear"),
        title: { display: true, text: title },
        ticks: {
            callback: (/** @type {string | number} */ value) => spell(Number(value)).replace(".00%", "%"),
            maxRotation: 0,
        },
    };
}
