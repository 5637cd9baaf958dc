// The control for a map's contrast: the temperatures at the two ends of the colour bar.

import { h } from "../dom.js";

export class ColourControl {
  /** The user's own [low, high], or null to follow the picture. */
  chosen = null;

  constructor(onChange) {
    const typed = () => {
      const [low, high] = this.ends.map((end) => end.valueAsNumber);
      if (low < high) this.choose([low, high]);
    };
    this.onChange = onChange;
    this.ends = ["Coldest colour", "Hottest colour"].map((ariaLabel) =>
      h("input", { type: "number", step: "any", ariaLabel, oninput: typed }),
    );
    this.auto = h("button", { type: "button", ariaPressed: "true", onclick: () => this.choose(null) }, "Auto");
    this.element = h(".row", h("span.dim", "Colours"), this.ends[0], "to", this.ends[1], "°C", this.auto);
  }

  choose(range) {
    this.chosen = range;
    this.auto.ariaPressed = String(!range);
    this.onChange();
  }

  /** The range to draw with, given the one that suits the picture. */
  resolve(suited) {
    const range = this.chosen ?? suited;
    if (range && !this.ends.includes(document.activeElement)) {
      const digits = Math.min(Math.max(1 - Math.floor(Math.log10(range[1] - range[0])), 1), 12);
      this.ends.forEach((end, index) => {
        const text = String(+range[index].toFixed(digits));
        if (end.value !== text) end.value = text;
      });
    }
    return range;
  }
}
