// What surrounds every view: the title, the tabs, the choice of event, and going from one view to another.

import { div, element, fill, span, targetOf } from "pwb/dom.js";
import { keyHelp, listenToKeys, VIEW_KEYS } from "pwb/keys.js";
import { named } from "pwb/metrics.js";
import { address, choice, choose, currentView } from "pwb/route.js";
import { discardCharts } from "pwb/ui/chart.js";
import { accuracy, labelled } from "pwb/ui/parts.js";
import { hideTip } from "pwb/ui/tip.js";

/** @param {PageData} page @param {View[]} views */
export function open(page, views) {
    const tabs = element("nav", { "aria-label": "Views" });
    const main = element("main");
    const help = keyHelp();
    document.getElementById("loading")?.remove();
    document.body.append(header(page, tabs), main, footer(page, help), help);

    let requests = 0;
    async function show() {
        const request = ++requests;
        main.ariaBusy = "true";
        const view = views.find((it) => it.id === currentView()) ?? views[0];
        const metric = named(page.metrics, choice("event")) ?? named(page.metrics, page.event) ?? page.metrics[0];
        const content = await view.render(metric);
        // The reader has moved on while a section was being unpacked.
        if (request !== requests) return;

        const isSameView = main.dataset.view === view.id;
        const focused = document.activeElement?.id;
        const top = history.state?.top ?? (isSameView && focused ? scrollY : 0);
        hideTip();
        fill(tabs, ...views.map((it, index) => tab(it, index, it === view)));
        fill(main, view.hasEvent && eventBar(page.metrics, metric), content);
        discardCharts();
        document.title = `${view.title} · ${page.title} · pwb`;
        main.dataset.view = view.id;
        tabs.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
        if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
        scrollTo(0, top);
        main.ariaBusy = "false";
    }

    keepScrollPositions();
    addEventListener("hashchange", show);
    // Charts are painted, so they do not follow the style sheet by themselves.
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
    listenToKeys(views, help);
    if (!currentView()) history.replaceState(null, "", `#${views[0].id}`);
    void show();
}

/** The browser would restore a position before the view that it belongs to is there. */
function keepScrollPositions() {
    history.scrollRestoration = "manual";
    const keep = () => history.replaceState({ ...history.state, top: scrollY }, "");
    addEventListener("scrollend", keep);
    addEventListener("click", (event) => targetOf(event, "a") && keep());
}

/** @param {PageData} page @param {HTMLElement} tabs */
function header(page, tabs) {
    const subtitle = element("span", { class: "subtitle", title: page.subtitle }, page.subtitle);
    return element("header", {}, div("title", span("brand", "pwb"), element("h1", {}, page.title), subtitle), tabs);
}

/** @param {View} view @param {number} index @param {boolean} isCurrent */
function tab(view, index, isCurrent) {
    const attributes = { id: `tab-${view.id}`, href: address(view.id), "aria-current": isCurrent && "page" };
    return element("a", { ...attributes, title: `Key: ${VIEW_KEYS[index]}` }, view.title);
}

/** @param {Metric[]} metrics @param {Metric} chosen */
function eventBar(metrics, chosen) {
    const groups = [...new Set(metrics.map((metric) => metric.group))].map((group) => {
        const offered = metrics.filter((metric) => metric.group === group && (metric.occurred || metric === chosen));
        const options = offered.map((metric) => element("option", { selected: metric === chosen }, metric.name));
        return options.length > 0 && element("optgroup", { label: group }, options);
    });
    const select = element(
        "select",
        { id: "event", "aria-keyshortcuts": "e", change: () => choose({ event: select.value }) },
        groups,
    );
    return div("event-bar", labelled("Event", select), accuracy(chosen.exact), span("meaning", chosen.meaning));
}

/** @param {PageData} page @param {HTMLDialogElement} help */
function footer(page, help) {
    return element(
        "footer",
        {},
        element("p", {}, accuracy(true), " A fact about the execution: any correct processor gives the same number."),
        element("p", {}, accuracy(false), " The result of a model of the hardware, marked ≈ in headings."),
        element(
            "p",
            {},
            `Made by pwb ${page.version}, with Chart.js (MIT licence). `,
            element("button", { class: "plain", click: () => help.showModal() }, "Keyboard shortcuts"),
        ),
    );
}
