// The live view's figures and lists. Each function turns a part of a frame into elements.

import { h, table } from "../dom.js";
import { clock, counted, number, percent, ratio, signed } from "../format.js";

const SOURCES = { experts: "the experts' marks", plant: "the plant's changes" };

export function progress(picture, figures) {
  if (!picture) return "";
  const metres = Number.isFinite(picture.metres[0]) ? `${number(picture.metres[0])} m · ` : "";
  const scans = `${number(picture.scans)}${picture.expected ? ` of ${number(picture.expected)}` : ""} scans`;
  return [metres + scans, figures?.lost > 0 && [" ", h("span.flag", `${number(figures.lost)} lost`)]].flat();
}

export function scannerLinks(scanners, chosen) {
  if (scanners.length < 2) return [];
  return scanners.map(({ name, state, alarms }) =>
    h(
      "button.clip",
      { ariaPressed: String(name === chosen), onclick: () => (location.hash = `#/live/${encodeURIComponent(name)}`) },
      `${alarms ? "▲ " : ""}${name}${state === "stale" ? " · NOT LIVE" : ""}`,
    ),
  );
}

export function score(figures, note) {
  const { score, end, marked, uniformity, within_limits } = figures ?? {};
  if (figures && !Number.isFinite(score?.ssr) && (end || !marked)) {
    const share = (name, value) => h("div", h(".figure", percent(value)), h(".dim", name));
    return [
      h("h2", end ? "Unscored coil" : "Unscored coil, so far"),
      h(".pair", share("uniform", uniformity), share("within limits", within_limits)),
      h("p.dim.small", `No SSR: ${score?.reason ?? "nobody has marked its edges"}.`),
    ];
  }
  const source = score?.simulated ? "simulated experts' marks" : SOURCES[score?.source];
  const against = score ? `Against ${source}.` : figures ? "Awaiting the first edge." : "";
  return [
    h("h2", score?.final ? "Final SSR" : "Rolling SSR"),
    h(
      ".pair",
      h(".figure.ssr", ratio(score?.ssr)),
      h(
        ".ratios",
        h("div", { title: "Of the edges found, the share that are real" }, h("span.dim", "OSSR "), ratio(score?.ossr)),
        h("div", { title: "Of the real edges, the share that were found" }, h("span.dim", "USSR "), ratio(score?.ussr)),
      ),
    ),
    h("p.dim.small", against),
    h("p.dim.small", `${note}.`),
  ];
}

export function alarms(active, several, blind) {
  const line = ({ text, where }) => h("li.error", `▲ ${several && where ? `${where}: ` : ""}${text}`);
  return [
    h("h2", `Alarms${active.length ? `: ${number(active.length)} active` : ""}`),
    active.length
      ? h("ul", active.map(line))
      : h("p", blind ? "Not known: the strip is not being watched" : "None active"),
  ];
}

export function segments(latest) {
  const inMetres = latest.length > 0 && latest.every((segment) => segment.metres !== null);
  const columns = [
    [inMetres ? "from, m" : "from", (segment) => number(inMetres ? segment.start_metres : segment.start)],
    [inMetres ? "to, m" : "to", (segment) => number(inMetres ? segment.stop_metres : segment.stop)],
    ["mean °C", (segment) => number(segment.mean, 1)],
    ["min", (segment) => number(segment.minimum)],
    ["max", (segment) => number(segment.maximum)],
    ["wedge", (segment) => signed(segment.wedge)],
    ["crown", (segment) => signed(segment.crown)],
  ];
  return latest.length ? table(columns, latest.toReversed()) : h("p.dim", "None has ended yet");
}

export function events(latest) {
  const line = ({ heard_ms, text, coil, node, spots }) =>
    h(
      "li.clip",
      { title: `${coil ?? node}: ${text}` },
      h("span.dim", clock(heard_ms)),
      spots > 1 ? ` ${number(spots)} spots; last ${text}` : ` ${text}`,
    );
  return latest.length ? h("ul", latest.map(line)) : h("p.dim", "None yet");
}

export function nodes(all) {
  const state = (node) => {
    if (node.silent) return h("span.flag", "SILENT");
    if (node.alarms) return h("span.flag", "ALARM");
    const refused = (node.bad ?? 0) + (node.refused ?? 0);
    return refused ? h("span", { title: counted(refused, "bad message or coil") }, `${number(refused)} bad`) : "ok";
  };
  const current = (value) => (node) => (node.silent ? "" : value(node));
  const columns = [
    ["node", (node) => node.name, ".text"],
    ["state", state, ".text"],
    ["scans/s", current((node) => (node.scans ? number(node.rate_hz ?? 0) : ""))],
    [
      "p50 / p99, ms",
      current((node) =>
        node.latency_p99_ms ? `${number(node.latency_p50_ms, 1)} / ${number(node.latency_p99_ms, 1)}` : "",
      ),
    ],
    ["lost", (node) => (node.lost ? h("span.flag", number(node.lost)) : "0")],
  ];
  return table(columns, all);
}
