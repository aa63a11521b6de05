// The note that follows the pointer.

import { element, fill } from "pwb/dom.js";

const GAP = 14;
const tip = element("div", { class: "tip", role: "tooltip" });

/** @param {MouseEvent} pointer @param {...Content} content */
export function showTip({ clientX, clientY }, ...content) {
    fill(tip, content);
    document.body.append(tip);
    const { width, height } = tip.getBoundingClientRect();
    const left = Math.min(clientX + GAP, document.documentElement.clientWidth - width - GAP / 2);
    const top = clientY + GAP + height > innerHeight ? clientY - GAP - height : clientY + GAP;
    tip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTip() {
    tip.remove();
}
