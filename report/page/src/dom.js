// Builds elements. Text only ever enters the page as text nodes and attribute values, so it is never read as markup.

/**
 * An element. An attribute whose value is a function is a listener, as in `{click: () => ...}`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
export function element(tag, attributes = {}, ...content) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") made.addEventListener(name, value);
        else if (isPresent(value)) made.setAttribute(name, value === true ? "" : String(value));
    }
    append(made, content);
    return made;
}

/**
 * Replaces what is in an element.
 * @param {Element} parent
 * @param {...Content} content
 */
export function fill(parent, ...content) {
    parent.replaceChildren();
    append(parent, content);
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
function append(parent, content) {
    if (Array.isArray(content)) content.forEach((item) => append(parent, item));
    else if (isPresent(content)) parent.append(content);
}

/**
 * @template T
 * @param {T | false | null | undefined} value
 * @returns {value is T}
 */
export function isPresent(value) {
    return value !== false && value !== null && value !== undefined;
}

/** @param {string} classes @param {...Content} content */
export const div = (classes, ...content) => element("div", { class: classes }, content);

/** @param {string} classes @param {...Content} content */
export const span = (classes, ...content) => element("span", { class: classes }, content);

/** @param {string} href @param {...Content} content */
export const anchor = (href, ...content) => element("a", { href }, content);

/** @param {...Content} content */
export const code = (...content) => element("code", {}, content);

/**
 * The nearest element round an event's target that matches.
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function targetOf(event, selector) {
    return event.target instanceof Element ? event.target.closest(selector) : null;
}

/** Whether a key belongs to the browser, or to a field that is being typed in. @param {KeyboardEvent} event */
export function isTaken(event) {
    return event.ctrlKey || event.metaKey || event.altKey || targetOf(event, "input, select") !== null;
}
