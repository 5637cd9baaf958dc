// A coil's events, as they are drawn on its map. Each kind has a shape of its own, not only a colour.

import { h } from "../dom.js";
import { signed } from "../format.js";
import { INK } from "./plot.js";
import { NO_READING_COLOUR } from "./thermal.js";

const MOST_OF_A_KIND = 20_000;
const SIGNS = {
  edges: ["▼", "edge", INK.ink],
  warnings: ["▽", "warning", INK.amber],
  ideal: ["◆", "ideal edge", INK.blue],
  spots: ["•", "spot", INK.ink],
  alarms: ["▲", "alarm", INK.amber],
  stops: ["‖", "line stop", INK.ink],
  gaps: ["✕", "lost scans", INK.dim],
  missing: ["■", "no reading", NO_READING_COLOUR],
};

export function legend(...kinds) {
  const sign = ([glyph, name, colour]) => {
    const shape = h("span", glyph);
    shape.style.color = colour;
    return h("span", shape, ` ${name}`);
  };
  return h(
    ".legend",
    kinds.map((kind) => sign(SIGNS[kind])),
  );
}

/** A line that shows on any colour of the map. */
export function outlined(surface, x, colour, width = 2, dashes = []) {
  surface.upright(x, "#000a", width + 2, dashes);
  surface.upright(x, colour, width, dashes);
}

export class Findings {
  edges = [];
  warnings = [];
  ideal = [];
  spots = [];
  alarms = [];
  stops = [];
  gaps = [];
  #marked = false;

  take(event) {
    const add = (list, item = event) => list.push(item) > MOST_OF_A_KIND && list.shift();
    switch (event.event) {
      case "coil_start":
        this.#marked = event.ideal !== null;
        this.ideal = (event.ideal ?? []).map((marks) => ({
          position: marks.reduce((sum, mark) => sum + mark) / marks.length,
        }));
        break;
      case "change":
        if (!this.#marked) add(this.ideal);
        break;
      case "edge":
        add(this.edges);
        // It is final before the next change can be warned of, so it answers every warning that is out.
        this.warnings = [];
        break;
      case "warning":
        add(this.warnings);
        break;
      case "warning_withdrawn":
        this.warnings = this.warnings.filter((warning) => warning.position !== event.position);
        break;
      case "spot":
        add(this.spots, { position: (event.start + event.stop) / 2 });
        break;
      case "alarm":
        add(this.alarms);
        break;
      case "line_stop":
        add(this.stops);
        break;
      case "gap":
        add(this.gaps, { position: event.steps?.[0] ?? event.start });
        break;
      case "coil_end":
        this.warnings = [];
    }
    return this;
  }

  draw(surface, x) {
    const { box, rem } = surface;
    const [above, below] = [box.top - 0.6 * rem, box.bottom + 0.5 * rem];
    const each = (kind, y, paint) => {
      const [glyph, , colour] = SIGNS[kind];
      const shown = this[kind].filter(({ position }) => position >= x.from && position <= x.to);
      shown.forEach((item, index) => {
        paint?.(
          x(item.position),
          colour,
          item,
          (shown[index + 1] ? x(shown[index + 1].position) : box.right) - x(item.position),
        );
        surface.text(glyph, x(item.position), y, "center", colour);
      });
    };
    each("ideal", below, (at, colour) => outlined(surface, at, colour, 2, [2, 6]));
    each("gaps", below);
    // These lie on the map itself, where many of them cannot bury an edge's label.
    const backed = (y) => (at) =>
      surface.rectangle(at - 0.5 * rem, y - 0.5 * rem, at + 0.5 * rem, y + 0.5 * rem, INK.page);
    const [top, bottom] = [box.top + 0.3 * rem, box.bottom - 0.5 * rem];
    each("spots", top);
    each("stops", bottom, backed(bottom));
    each("warnings", above, (at, colour) => outlined(surface, at, colour, 3, [10, 6]));
    each("edges", above, (at, colour, edge, room) => {
      outlined(surface, at, colour);
      const labels = [`${edge.kind} ${signed(edge.change)} °C`, `${signed(edge.change)} °C`];
      const label = labels.find((words) => surface.context.measureText(words).width + 1.3 * rem < room);
      if (label) surface.text(label, at + 0.6 * rem, above, "left", colour);
    });
    each("alarms", bottom, backed(bottom));
  }

  /** On the small map, and on plots, edges alone. */
  drawEdges(surface, x, colour = INK.ink) {
    for (const { position } of this.edges) {
      if (position >= x.from && position <= x.to) surface.upright(x(position), colour);
    }
  }
}
