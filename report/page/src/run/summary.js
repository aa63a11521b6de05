// The first view: how the run ended, its totals, and where its cycles went.

import { div, element, span } from "pwb/dom.js";
import { countOf, frequencies, headline, named, rateOf } from "pwb/metrics.js";
import { grouped, percent } from "pwb/numbers.js";
import { address } from "pwb/route.js";
import { causeBar, causeLink } from "pwb/run/causes.js";
import { card, facts, marked, notice, share, tile, withLink } from "pwb/ui/parts.js";
import { numberColumn, Table } from "pwb/ui/table.js";

const HOTTEST = 8;
const GREATEST_CAUSES = 6;

/** @param {Run} run */
export function summaryView(run) {
    const { about, cautions, remarks, settings, omissions } = run.page;
    const notes = [...remarks, ...omissions].map((remark) => element("li", {}, remark));
    return [
        cautions.map((caution) => notice(caution)),
        div("tiles", ...headline(run.metrics).map((metric) => totalTile(run, metric))),
        div("columns", hottest(run), run.causes.length > 0 && causes(run)),
        notes.length > 0 && card("Worth knowing", element("ul", {}, notes)),
        card("The run", facts(about)),
        card("Settings and tags", div("settings", facts(settings))),
    ];
}

/** @param {Run} run @param {Metric} metric */
function totalTile(run, metric) {
    const { totals } = run.page;
    const [frequency] = frequencies(run.metrics, metric);
    const value = frequency?.of(totals) ?? null;
    let remark =
        value !== null && `${frequency.spell(value)} ${marked(frequency.words, !metric.exact || frequency.exact)}`;
    if (metric.rate && value !== null) remark = `${percent(rateOf(metric, totals))} of ${metric.rate.of}`;
    const href = address("functions", { event: metric.name });
    return tile({ ...metric, href, value: grouped(run.total(metric)), remark });
}

/** @param {Run} run */
function hottest(run) {
    const metric = named(run.metrics, run.page.event) ?? run.metrics[0];
    const choices = { event: metric.name };
    const own = (/** @type {RunFunction} */ it) => countOf(metric, it.own);
    const columns = [
        run.nameColumn((/** @type {RunFunction} */ it) => it, "code", choices),
        numberColumn("self", marked(`Self ${metric.name}`, metric.exact), own, { minor: true }),
        run.shareColumn(metric, own),
    ];
    const table = new Table("hottest", columns, run.ranked(metric).slice(0, HOTTEST));
    return card(withLink("Costliest functions", address("flame", choices), "Flame graph"), table.element);
}

/** @param {Run} run */
function causes(run) {
    const cycles = named(run.metrics, "cycles") ?? run.metrics[0];
    const rows = run.causes.slice(0, GREATEST_CAUSES).map((cause) => {
        const fraction = run.fraction(cycles, run.total(cause));
        return div(
            "cause",
            causeLink(run, cause),
            span("meaning", cause.meaning),
            share(fraction, run.colourOf(cause)),
        );
    });
    const title = withLink(marked("Cycles by cause", false), address("causes"), "By function");
    return card(title, causeBar(run, run.page.totals), rows);
}
