// The keys that work in every view, and the list of all keys.

import { element, isTaken, targetOf } from "pwb/dom.js";
import { address } from "pwb/route.js";

export const VIEW_KEYS = "1234567890";

const HELP = [
    ["1 … 9 0", "Go to a view"],
    ["e", "Choose the event"],
    ["/", "Search; Enter goes on to what was found"],
    ["j k", "Next or previous row of a table"],
    ["← ↑ ↓ →", "Move about a flame graph"],
    ["Enter", "Follow a link, or zoom to a frame"],
    ["Esc", "Zoom all the way out, or leave a field"],
    ["n", "Zoom to the next frame that a search found"],
    ["n p", "Next or previous of the costliest lines of code"],
    ["+ [ ]", "Zoom in on a timeline, or move along it or the pipeline"],
    ["?", "This list"],
];

export function keyHelp() {
    const rows = HELP.map(([keys, effect]) => {
        const caps = keys.split(" ").map((key) => (key === "…" ? key : element("kbd", {}, key)));
        return [element("dt", {}, caps), element("dd", {}, effect)];
    });
    const close = element("form", { method: "dialog" }, element("button", {}, "Close"));
    return element("dialog", {}, element("h2", {}, "Keyboard shortcuts"), element("dl", {}, rows), close);
}

/** @param {View[]} views @param {HTMLDialogElement} help */
export function listenToKeys(views, help) {
    addEventListener("keydown", (event) => {
        if (event.key === "Escape") targetOf(event, "input, select")?.blur();
        if (isTaken(event) || event.defaultPrevented || help.open) return;
        const view = views[[...VIEW_KEYS].indexOf(event.key)];
        // A control names its own key.
        const control = document.querySelector(`main [aria-keyshortcuts="${CSS.escape(event.key)}"]`);
        if (view) location.hash = address(view.id);
        else if (event.key === "?") help.showModal();
        else if (event.key === "j" || event.key === "k") stepThroughRows(event.key === "j" ? 1 : -1);
        else if (control instanceof HTMLButtonElement) control.click();
        else if (control instanceof HTMLElement) control.focus();
        else return;
        event.preventDefault();
    });
}

/** @param {number} step */
export function stepThroughRows(step) {
    const links = [...document.querySelectorAll("main tbody tr")].flatMap((row) => row.querySelector("a") ?? []);
    const row = document.activeElement?.closest("tr");
    const at = links.findIndex((link) => link.closest("tr") === row);
    links[at < 0 ? 0 : at + step]?.focus();
}
