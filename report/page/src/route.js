// Where the reader is, kept in the address as `#view?key=value` so that links, bookmarks and the back button work.

/** The choices that follow the reader from one view to the next. */
const LASTING = ["event", "function"];

function place() {
    const [view, query] = location.hash.slice(1).split("?");
    return { view, choices: new URLSearchParams(query) };
}

export const currentView = () => place().view;

/** @param {string} key */
export const choice = (key) => place().choices.get(key);

/**
 * The address of a view, with some choices changed. Null removes one.
 * @param {string} view
 * @param {Choices} changes
 */
export function address(view, changes = {}) {
    const here = place();
    const choices = new URLSearchParams(
        [...here.choices].filter(([key]) => view === here.view || LASTING.includes(key)),
    );
    for (const [key, value] of Object.entries(changes)) {
        if (value === null || value === "") choices.delete(key);
        else choices.set(key, String(value));
    }
    return `#${view}${choices.size ? "?" : ""}${choices}`;
}

/** Shows the present view with other choices, as a step that the back button undoes. @param {Choices} changes */
export function choose(changes) {
    location.hash = address(currentView(), changes);
}

/** Notes what a view has already changed by itself, such as the text of a search. @param {Choices} changes */
export function remember(changes) {
    history.replaceState(history.state, "", address(currentView(), changes));
}
