// The data, which is in the page as sections of gzipped JSON. A section is unpacked when a view first needs it.

/** @type {Map<string, Promise<any>>} */
const unpacked = new Map();

/**
 * @template {keyof Sections} Name
 * @param {Name} name
 * @returns {Promise<Sections[Name]>}
 */
export function section(name) {
    const data = unpacked.get(name) ?? unpack(name);
    unpacked.set(name, data);
    return data;
}

/** @param {string} name */
async function unpack(name) {
    const text = atob(document.getElementById(`data-${name}`)?.textContent ?? "");
    const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
