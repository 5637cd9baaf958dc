// The live view: lays out the panels, and hands each frame round to them.

import { fill, h, whenChanged } from "../dom.js";
import { ColourControl } from "../draw/colours.js";
import { Findings, legend } from "../draw/findings.js";
import { projectionPlot } from "../draw/projection.js";
import { overviewMap, stripMap } from "../draw/strip.js";
import { counted, number, ratio } from "../format.js";
import { profilePlot, trendPlot } from "./charts.js";
import { connect } from "./connection.js";
import { HeldMap } from "./held.js";
import * as panels from "./panels.js";

const SPANS = [250, 1000, 4000, 0];
const EVENTS_LISTED = 50;
const COILS_HELD = 4; // the events of the next coil can come before its picture
const MOST_CELLS = 4096;
const MARKS = { live: "●", idle: "○", stale: "▲" };

export function liveView(scanner, { signal, about }) {
  const view = new LiveView(scanner || null, about.ssr_note);
  connect(view, signal);
  return view.element;
}

class LiveView {
  #maps = [new HeldMap(), new HeldMap()];
  #findings = new Map();
  #listed = [];
  #nextEvent = null;
  #frame = null;
  #drawn = "";

  constructor(scanner, note) {
    this.wanted = this.scanner = scanner;
    this.note = note;
    this.colours = new ColourControl(() => this.#draw());
    const spans = SPANS.map((span) =>
      h("option", { value: span }, span ? `last ${counted(span, "scan")}` : "whole coil"),
    );
    this.span = h(
      "select",
      { ariaLabel: "Length shown", onchange: () => (localStorage.span = this.span.value) },
      spans,
    );
    this.span.value = SPANS.map(String).includes(localStorage.span) ? localStorage.span : "4000";

    const scene = (index) => () =>
      this.#maps[index].scene && { ...this.#maps[index].scene, colours: this.range, findings: this.findings };
    this.map = stripMap(scene(0), (surface, x) => this.findings?.draw(surface, x));
    this.overview = overviewMap(
      scene(1),
      () => scene(0)().range,
      (surface, x) => this.findings?.drawEdges(surface, x),
    );
    this.projection = projectionPlot(scene(0));
    this.profile = profilePlot(() => this.#frame?.picture && { ...this.#frame.picture, colours: this.range });
    this.trend = trendPlot(() => this.#frame?.trend ?? []);
    for (const plot of [this.map, this.overview, this.projection, this.profile]) plot.element.classList.add("fresh");
    this.element = this.#layOut();
    this.#announce({ state: "idle", headline: "CONNECTING", detail: "" });
  }

  get findings() {
    return this.#findings.get(this.#frame?.coil?.passage);
  }

  opened() {
    // It may be another process that answers now, with numbers of its own.
    for (const map of this.#maps) map.forget();
    this.#nextEvent = null;
  }

  request() {
    const maps = [
      [this.map, Number(this.span.value)],
      [this.overview, 0],
    ].map(([surface, span], index) => {
      const { key, stop } = this.#maps[index];
      return { span, key, stop, ...surface.cells(MOST_CELLS, MOST_CELLS) };
    });
    // After a restart the chosen scanner may be heard of later than another.
    if (this.wanted !== this.scanner && this.#frame?.scanners.some(({ name }) => name === this.wanted)) {
      [this.scanner, this.#nextEvent] = [this.wanted, null];
    }
    return { scanner: this.scanner, maps, events: this.#nextEvent };
  }

  show(frame) {
    if (this.#nextEvent === null || frame.scanner !== this.scanner) {
      this.#findings.clear();
      this.#listed = [];
    }
    [this.#frame, this.scanner, this.#nextEvent] = [frame, frame.scanner, frame.next_event];
    for (const event of frame.events) this.#take(event);
    this.#maps.forEach((map, index) =>
      frame.picture ? map.take(frame.picture.maps[index], frame.picture) : map.clear(),
    );
    this.element.dataset.connected = "true";
    this.#announce(frame.condition);
    if (document.hidden) return;
    const { coil, picture, figures, scanners } = frame;
    this.set.coil(coil?.id, coil?.product, scanners.length > 1 ? null : frame.scanner);
    fill(this.progress, panels.progress(picture, figures));
    this.set.scanners(scanners, frame.scanner);
    this.set.score(figures && { ...figures, segments: null }, this.note);
    this.set.segments(figures?.segments ?? []);
    this.set.events(this.#listed);
    this.set.nodes(frame.nodes);
    this.set.recent(frame.recent_ssr);
    this.headless.hidden = !picture?.headless;
    const trace = picture?.maps[0].trace;
    const drawn = JSON.stringify([
      this.#maps.map(({ key, stop }) => [key, stop]),
      trace?.start,
      trace?.count,
      picture?.colours,
      frame.next_event,
    ]);
    if (drawn !== this.#drawn) this.#draw();
    this.#drawn = drawn;
  }

  lost(seconds) {
    this.element.dataset.connected = "false";
    if (this.#frame?.condition.headline === "FINISHED") return;
    const detail = `the monitor has not answered for ${number(Math.max(seconds, 1))} s; trying again`;
    this.#announce({ state: "stale", headline: "NO CONNECTION", detail });
  }

  #take(event) {
    const passage = event.pass?.split("-")[0];
    if (event.event === "coil_start") {
      this.#findings.delete(passage);
      this.#findings.set(passage, new Findings());
      if (this.#findings.size > COILS_HELD) this.#findings.delete(this.#findings.keys().next().value);
    } else if (passage && !this.#findings.has(passage) && passage === this.#frame.coil?.passage) {
      this.#findings.set(passage, new Findings());
    }
    this.#findings.get(passage)?.take(event);
    if (!event.text || event.event === "segment") return;
    const { heard_ms, coil, node } = event;
    const text = event.event.startsWith("coil_") ? `${coil} ${event.text}` : event.text;
    // A marked roll makes a spot at every turn, and those must not push all else off the list.
    const spots = event.event === "spot" ? 1 + (this.#listed[0]?.spots ?? 0) : 0;
    this.#listed = [{ heard_ms, text, coil, node, spots }, ...this.#listed.slice(spots > 1 ? 1 : 0, EVENTS_LISTED - 1)];
  }

  #announce({ state, headline, detail }) {
    this.element.dataset.state = state;
    this.set.headline(`${MARKS[state]} ${headline}`);
    this.set.detail(detail);
    this.set.alarms(
      this.#frame?.alarms ?? [],
      this.#frame?.scanners.length > 1,
      state === "stale" || (state === "idle" && !this.#frame?.figures),
    );
    this.set.veil(headline, detail, Boolean(this.#maps[0].scene));
    const title = `${state === "stale" ? headline : this.#frame?.alarms.length ? "ALARM" : "Live"} · coilscan`;
    if (document.title !== title) document.title = title;
  }

  #draw() {
    this.range = this.colours.resolve(this.#frame?.picture?.stop ? this.#frame.picture.colours : null);
    for (const plot of [this.map, this.overview, this.projection, this.profile, this.trend]) plot.draw();
  }

  #layOut() {
    this.set = {};
    const part = (name, selector, draw = (text) => text) => {
      const element = h(selector);
      this.set[name] = whenChanged(element, draw);
      return element;
    };
    const coil = (id, product, scanner) => [
      id,
      h(
        "span.detail",
        [product, scanner].filter(Boolean).map((word) => ` · ${word}`),
      ),
    ];
    const veil = (headline, detail, old) => [old ? "NOT LIVE" : headline, h(".small", detail)];
    const list = (title, content) => h("section.panel.column.lists", h("h2", title), content);
    this.progress = h(".progress.push");
    this.headless = h("span.dim.small", { hidden: true }, "The coil's head had left the source's history.");
    const headline = part("headline", ".headline");
    headline.role = "status";
    return h(
      ".live",
      h(
        "section.panel.status",
        headline,
        part("detail", ".detail.clip"),
        part("coil", ".coil.clip", coil),
        this.progress,
        part("scanners", ".row.scanners", panels.scannerLinks),
      ),
      h(
        "section.panel.column.map",
        part("veil", ".veil", veil),
        h(
          ".row",
          legend("edges", "warnings", "ideal", "spots", "alarms", "stops", "gaps", "missing"),
          this.headless,
          h(".row.push.small", this.span, this.colours.element),
        ),
        this.map.element,
        this.projection.element,
        this.overview.element,
      ),
      h(
        ".column.side",
        part("score", "section.panel.score.fresh", panels.score),
        part("alarms", "section.panel.alarms.scroll.told", panels.alarms),
        h("section.panel.column.profile", h("h2", "Cross profile, °C"), this.profile.element),
      ),
      list("Latest segments", part("segments", ".scroll.segments.fresh", panels.segments)),
      list("Latest events", part("events", ".scroll.events.told", panels.events)),
      list("Nodes and latency", part("nodes", ".scroll.nodes.told", panels.nodes)),
      h(
        "section.panel.column.trend",
        part("recent", "h2", (mean) => `Last coils${mean === null ? "" : `: mean SSR ${ratio(mean)}`}`),
        this.trend.element,
      ),
    );
  }
}
