// Colours for what is painted. The style sheet defines them, once for light pages and once for dark ones.

/** How many series have a colour of their own. */
export const SERIES = 10;

/** @param {string} name */
export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {number} index */
export const seriesColour = (index) => themed(`series-${index % SERIES}`);
