// The small things that views are made of.

import { anchor, div, element, span } from "pwb/dom.js";
import { percent } from "pwb/numbers.js";
import { choice, choose, remember } from "pwb/route.js";

/** @param {Content} title @param {...Content} content */
export function card(title, ...content) {
    return element("section", { class: "card" }, title !== null && element("h2", {}, title), content);
}

/** A card's title with a link to the view that has more. @param {Content} title @param {string} href @param {string} words */
export const withLink = (title, href, words) => [span("", title), anchor(href, `${words} →`)];

/** A sentence beneath something. @param {...Content} content */
export const caption = (...content) => element("p", { class: "caption" }, content);

/** Something that the reader must know, such as what was left out. @param {...Content} content */
export const notice = (...content) => element("p", { class: "notice" }, content);

/** What stands in for a view that has nothing to show. @param {...Content} content */
export const nothing = (...content) => element("p", { class: "nothing" }, content);

/** @param {boolean} exact */
export const accuracy = (exact) => (exact ? span("badge exact", "exact") : span("badge modelled", "modelled"));

/** A heading, marked if its figures are modelled. @param {string} text @param {boolean} exact */
export const marked = (text, exact) => (exact ? text : `${text}\u00a0≈`);

/** @param {string} label @param {HTMLElement} control */
export const labelled = (label, control) => element("label", {}, span("label", label), control);

/** A bar that fills a fraction of its track. @param {number | null} fraction @param {string} [colour] */
export function bar(fraction, colour) {
    const filled = span("filled");
    filled.style.width = `${100 * (fraction ?? 0)}%`;
    if (colour) filled.style.background = colour;
    return span("bar", filled);
}

/** A percentage with its bar. @param {number | null} fraction @param {string} [colour] */
export const share = (fraction, colour) => span("share", span("", percent(fraction)), bar(fraction, colour));

/** @param {string} colour */
export function swatch(colour) {
    const made = span("swatch");
    made.style.background = colour;
    return made;
}

/** @param {[string, string][]} entries Each a name and a colour. */
export const legend = (entries) => div("legend", ...entries.map(([name, colour]) => span("", swatch(colour), name)));

/** @param {[Content, Content][]} pairs */
export function facts(pairs) {
    const rows = pairs.map(([term, value]) => div("", element("dt", {}, term), element("dd", {}, value)));
    return element("dl", { class: "facts" }, rows);
}

/**
 * A headline figure.
 * @param {{href: string, name: string, meaning: string, exact: boolean, value: Content, remark: Content}} tile
 */
export function tile({ href, name, meaning, exact, value, remark }) {
    const parts = [div("name", span("", name), accuracy(exact)), div("value", value), div("remark", remark)];
    return element("a", { class: "tile", href, title: meaning }, parts);
}

/**
 * A function's name, with what tells it from its namesakes.
 * @param {Named} it
 * @param {string | null} href
 */
export function functionName(it, href) {
    const name = element(href === null ? "span" : "a", { href, title: it.name }, it.short ?? it.name);
    return span("function", name, it.note && [" ", span("note", it.note)]);
}

/**
 * A menu that sets one choice of the address.
 * @param {string} label
 * @param {string} key
 * @param {[string, string][]} options Each a value and its words.
 * @param {string} chosen
 */
export function menu(label, key, options, chosen) {
    const items = options.map(([value, words]) => element("option", { value, selected: value === chosen }, words));
    const select = element("select", { id: `choose-${key}`, change: () => choose({ [key]: select.value }) }, items);
    return labelled(label, select);
}

/**
 * A row of buttons that sets one choice of the address. The first is the default.
 * @param {string} key
 * @param {[string, string][]} options Each a value and its words.
 */
export function switcher(key, options) {
    const [chosen] = options.find(([value]) => value === choice(key)) ?? options[0];
    const buttons = options.map(([value, words]) => {
        const click = () => choose({ [key]: value });
        return element(
            "button",
            { id: `choose-${key}-${value}`, "aria-pressed": String(value === chosen), click },
            words,
        );
    });
    return { chosen, control: div("switcher", buttons) };
}

/**
 * A button with a key of its own.
 * @param {string} words
 * @param {string} key
 * @param {() => void} click
 */
export function keyedButton(words, key, click) {
    return element("button", { "aria-keyshortcuts": key, title: `Key: ${key}`, click }, words);
}

/**
 * A search field, whose text is kept in the address. `found` is called at once and at each change, with a test of
 * whether some texts contain all the words, or with null while the field is empty. Text in quotes must be a whole one.
 * @param {string} placeholder
 * @param {(matches: Matcher | null) => void} found
 * @param {() => void} enter
 */
export function searchField(placeholder, found, enter) {
    const search = () => {
        const words = field.value.toLowerCase().split(/\s+/).filter(Boolean);
        /** @type {Matcher} */
        const matches = (...texts) => {
            if (/^".+"$/.test(field.value)) return texts.includes(field.value.slice(1, -1));
            // Every function of a program has the same folders, so only a word with a slash looks at those.
            const names = texts.map((text) => text?.replace(/^\/.*\//, ""));
            return words.every((word) => (word.includes("/") ? texts : names).join(" ").toLowerCase().includes(word));
        };
        found(words.length > 0 ? matches : null);
    };
    const field = element("input", {
        id: "search",
        type: "search",
        placeholder,
        value: choice("search"),
        spellcheck: "false",
        autocomplete: "off",
        "aria-label": placeholder,
        "aria-keyshortcuts": "/",
        input: () => {
            remember({ search: field.value });
            search();
        },
        keydown: (/** @type {KeyboardEvent} */ event) => {
            if (event.key !== "Enter" && event.key !== "ArrowDown") return;
            event.preventDefault();
            enter();
        },
    });
    search();
    return field;
}
