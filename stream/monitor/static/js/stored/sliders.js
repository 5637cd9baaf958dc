// Length and threshold. Both run on a logarithmic scale; what has not been moved stays the coil's own.

import { button, h } from "../dom.js";
import { number } from "../format.js";

const LONGEST = 2001;
const THRESHOLD_DECADES = 1.5;

export class Sliders {
  /** What differs from the coil's own settings, as the server is asked for it. */
  query = {};
  #own = null;

  constructor(coil, onChange) {
    const change = (query) => {
      this.query = query;
      this.#label();
      onChange();
    };
    const slider = (name, value) =>
      h("input", {
        type: "range",
        step: 0.005,
        disabled: true,
        oninput: ({ target }) => change({ ...this.query, [name]: value(10 ** target.valueAsNumber) }),
      });
    this.unit = coil.unit;
    this.length = slider("length", (length) => Math.max(Math.round(length) | 1, 3));
    this.threshold = slider("threshold", (threshold) => +threshold.toPrecision(3));
    this.values = [h("output"), h("output")];
    this.auto = button("Auto threshold", () => change({ ...this.query, threshold: "auto" }));
    this.reset = button(coil.recorded ? "As it ran" : "Reset", () => change({}));
    const again = coil.recorded && button("With today's marks", () => change({ ...this.query, recompute: true }));
    this.element = h(
      ".column.verdict",
      h("label.slider", "Length", this.length, this.values[0]),
      h("label.slider", "Threshold", this.threshold, this.values[1]),
      h(".row.small", this.auto, again, this.reset),
    );
    this.#label();
  }

  /** With the results of the coil's own settings. */
  begin({ algorithm, length, threshold }) {
    this.#own = { length, threshold };
    Object.assign(this.length, {
      min: Math.log10(3),
      max: Math.log10(Math.max(LONGEST, length)),
      disabled: algorithm === "merge",
    });
    if (!Object.keys(this.query).length) this.length.value = Math.log10(length);
    if (threshold !== null) this.suggestThreshold(threshold);
    this.#label();
  }

  /** A threshold that sets itself is known only from the trace. */
  suggestThreshold(inUse) {
    if (typeof this.query.threshold === "number" || !this.#own) return;
    const middle = Math.log10(inUse > 0 ? inUse : 1);
    if (this.threshold.disabled)
      Object.assign(this.threshold, {
        min: middle - THRESHOLD_DECADES,
        max: middle + THRESHOLD_DECADES,
        disabled: false,
      });
    this.threshold.value = middle;
  }

  #label() {
    const { length, threshold } = { ...this.#own, ...this.query };
    const fixed = typeof threshold === "number";
    this.values[0].value = this.length.disabled ? "–" : `${number(length)} ${this.unit}s`;
    this.values[1].value = fixed ? `${threshold} °C` : this.#own ? "sets itself" : "–";
    this.auto.disabled = !fixed;
    this.reset.disabled = !Object.keys(this.query).length;
  }
}
