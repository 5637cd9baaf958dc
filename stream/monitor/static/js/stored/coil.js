// One stored coil with its results: as they ran, or recomputed with another length or threshold.

import { coalesced, getFile, getFrame, getJson } from "../api.js";
import { button, errorLine, fill, h, table } from "../dom.js";
import { Findings, legend } from "../draw/findings.js";
import { projectionPlot } from "../draw/projection.js";
import { counted, number, percent, ratio, signed } from "../format.js";
import { Sliders } from "./sliders.js";
import { Viewer, heading, openCoil } from "./viewer.js";

const MOST_ROWS = 1000;
const LISTED = new Set(["alarm", "alarm_cleared", "spot", "gap", "line_stop", "line_start", "change", "coil_end"]);
const DOWNLOADS = { report: "Report", segments: "Segments CSV", temperatures: "Temperatures CSV" };

export async function coilView(key, { signal, about }) {
  const coil = await openCoil(key);
  let findings = new Findings();
  let trace = null;
  /** The query that gave the results on show. Until there are any, null. */
  let shown = null;

  const tool = {
    draw: (surface, x) => findings.draw(surface, x),
    drawSmall: (surface, x) => findings.drawEdges(surface, x),
  };
  const viewer = new Viewer(coil, tool, {
    signal,
    legend: legend("edges", "ideal", "spots", "alarms", "stops", "gaps", "missing"),
  });
  const projection = projectionPlot(() => ({ range: viewer.along.range, trace, findings }), "Computing…");
  viewer.addPlot(projection);

  const [error, traceError, downloadError] = [errorLine(), errorLine(), errorLine()];
  const [verdict, segments, happenings] = [h(".dim", "Finding the edges…"), h(".scroll.segments"), h(".scroll.events")];

  const fetchTrace = coalesced(async () => {
    if (!shown) return;
    trace = await getFrame(`${coil.path}/trace`, { ...viewer.scans, ...shown });
    sliders.suggestThreshold(trace.cells.filter((value, index) => index % 2 && Number.isFinite(value)).at(-1));
    projection.draw();
  }, traceError);
  viewer.onMove = fetchTrace;

  const fetchResults = coalesced(async () => {
    const { query } = sliders;
    const results = await getJson(`${coil.path}/results`, query);
    shown = query;
    findings = results.events.reduce((all, event) => all.take(event), new Findings());
    if (!Object.keys(query).length) sliders.begin(results);
    verdict.className = "";
    fill(verdict, score(results, coil, Object.keys(query).length > 0, about.ssr_note));
    fill(
      segments,
      segmentTable(
        results.events.filter(({ event }) => event === "segment"),
        viewer,
      ),
    );
    fill(
      happenings,
      eventTable(
        results.events.filter(({ event }) => LISTED.has(event)),
        viewer,
      ),
    );
    viewer.draw();
    fetchTrace();
  }, error);
  const sliders = new Sliders(coil, fetchResults);
  fetchResults();

  const downloads = Object.entries(DOWNLOADS).map(([kind, label]) => {
    const save = coalesced(async () => {
      control.disabled = true;
      await download(`${coil.path}/download/${kind}`, shown ?? {}).finally(() => (control.disabled = false));
    }, downloadError);
    const control = button(`↓ ${label}`, save);
    return control;
  });
  const links = [
    h("a.button", { href: `#/review/${key}` }, "Experts' marks"),
    h("a.button", { href: `#/mark/${key}` }, "Mark edges"),
  ];
  return h(
    ".column.stored.coil-view",
    heading(coil, ...downloads, ...links),
    error,
    traceError,
    downloadError,
    viewer.element,
    h(
      ".below",
      h("section.panel.column.scroll.verdict", verdict, sliders.element),
      h("section.panel.column", h("h2", "Segments"), segments),
      h("section.panel.column", h("h2", "Alarms, then other events, then spots"), happenings),
    ),
  );
}

function score({ as_ran, events }, coil, changed, note) {
  const final = events.findLast(({ event }) => event === "score");
  const origin = as_ran
    ? h("span.origin", "As it ran")
    : changed || coil.recorded
      ? h("span.origin.flag", "Recomputed")
      : h("span.origin", "Computed now");
  const edges = counted(events.filter(({ event }) => event === "edge").length, "edge");
  if (final?.ssr === null || !final) {
    return [
      h(".row", h("strong", "Unscored"), h("span", edges), h(".push", origin)),
      h("p.dim.small", `No SSR: ${final?.reason ?? "nothing could be scored"}.`),
    ];
  }
  const ratios = h(".small", h("div", `OSSR ${ratio(final.ossr)}`), h("div", `USSR ${ratio(final.ussr)}`));
  const counts = `${edges} found, ${number(final.n_ideal)} ideal${final.final ? "" : " so far"}`;
  return [
    h(".row", h("span.dim", "SSR"), h(".figure.ssr", ratio(final.ssr)), ratios, h(".push", origin)),
    h("p.dim.small", `${counts}. ${note}.`),
  ];
}

function capped(columns, rows, onPick) {
  const more =
    rows.length > MOST_ROWS && h("p.dim", `The first ${number(MOST_ROWS)} of ${number(rows.length)} are listed.`);
  if (!rows.length) return h("p.dim", "None");
  return [table(columns, rows.slice(0, MOST_ROWS), onPick), more];
}

function segmentTable(rows, viewer) {
  const has = (field) => rows.some((row) => row[field] !== null);
  const columns = [
    ["from", (row) => number(row.start)],
    ["to", (row) => number(row.stop)],
    has("metres") && ["at, m", (row) => number(row.start_metres)],
    has("metres") && ["length, m", (row) => number(row.metres)],
    ["mean °C", (row) => number(row.mean, 1)],
    ["min", (row) => number(row.minimum, 1)],
    ["max", (row) => number(row.maximum, 1)],
    ["wedge", (row) => signed(row.wedge)],
    ["crown", (row) => signed(row.crown)],
    ["uniform", (row) => percent(row.uniformity)],
    has("within_limits") && ["in limits", (row) => percent(row.within_limits)],
  ];
  return capped(columns.filter(Boolean), rows, ({ start, stop }) =>
    viewer.goTo((start + stop) / 2, (stop - start) * 1.2),
  );
}

function eventTable(rows, viewer) {
  const place = (row) => row.position ?? row.steps?.[0] ?? row.start ?? viewer.coil.rows;
  const text = (row) => h(row.event === "alarm" ? "span.flag" : "span", { title: row.text }, row.text);
  const rank = ({ event }) => (event.startsWith("alarm") ? 0 : event === "spot" ? 2 : 1);
  const sorted = rows.toSorted((one, other) => rank(one) - rank(other));
  return capped(
    [
      ["at", (row) => number(place(row))],
      ["event", text, ".text"],
    ],
    sorted,
    (row) => viewer.goTo(place(row)),
  );
}

/** Fetched first, so that a failure is shown here instead of being saved as the file. */
async function download(path, query) {
  const response = await getFile(path, query);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
