// Where the frames of a flame graph go. Node 0 is the root, and parents come before their children. Nothing recurses.

/** The children of each node, the widest first. @param {FlameTree} tree */
export function childrenByWidth({ parents, widths }) {
    /** @type {number[][]} */
    const children = parents.map(() => []);
    for (let node = 1; node < parents.length; node++) {
        if (widths[node] > 0) children[parents[node]].push(node);
    }
    children.forEach((nodes) => nodes.sort((a, b) => widths[b] - widths[a]));
    return children;
}

/**
 * The rows of frames, each from left to right, when one node fills the width.
 * @param {FlameTree} tree
 * @param {number[][]} children
 * @param {number} zoomed
 * @param {number} narrowest As a fraction of the width.
 */
export function layOut({ parents, widths }, children, zoomed, narrowest) {
    /** @type {Frame[][]} */
    const rows = [];
    for (let node = zoomed; node !== 0;) {
        node = parents[node];
        rows.push([{ node, left: 0, width: 1, isCaller: true }]);
    }
    rows.reverse();

    let row = [{ node: zoomed, left: 0, width: 1, isCaller: false }];
    while (row.length > 0) {
        rows.push(row);
        row = row.flatMap((parent) => {
            const frames = [];
            let left = parent.left;
            for (const node of children[parent.node]) {
                const width = widths[node] / widths[zoomed];
                if (width < narrowest) break;
                frames.push({ node, left, width, isCaller: false });
                left += width;
            }
            return frames;
        });
    }
    return rows;
}

/** The chosen nodes that are not beneath another. @param {FlameTree} tree @param {boolean[]} isChosen */
export function outermost({ parents }, isChosen) {
    const isCovered = [isChosen[0]];
    const nodes = [];
    for (let node = 1; node < parents.length; node++) {
        const isBeneath = isCovered[parents[node]];
        isCovered.push(isBeneath || isChosen[node]);
        if (isChosen[node] && !isBeneath) nodes.push(node);
    }
    return nodes;
}

/** Each node's count of an event, from a list of nodes for each column. @param {number[][]} columns @param {Metric} metric */
export function costsOf(columns, metric) {
    const parts = metric.columns.map((column) => columns[column]);
    return parts.reduce((sums, part) => sums.map((sum, node) => sum + part[node]));
}
