// The list of stored coils. For an expert it leaves out every result, which would bias them.

import { coalesced, getJson } from "../api.js";
import { button, errorLine, fill, h, table, whenChanged } from "../dom.js";
import { counted, moment, number, ratio } from "../format.js";
import { expertBadge } from "./expert.js";

const PAGE_ROWS = 50;
const REFRESH_MS = 5000;
const MINUTE_MS = 60_000;

/** The search outlives the view, so that the back button returns to it. */
const search = { text: "", since: "", until: "", only: "", offset: 0 };

function completeness({ fault, recorded, finished, complete, reason }) {
  if (fault)
    return h(
      "span",
      { title: fault },
      h("span.flag", "Unreadable"),
      ` ${fault.slice(fault.lastIndexOf(".mcap: ") + 7)}`,
    );
  if (!recorded) return h("span.dim", "a file, not a recording");
  if (!finished) return "Unfinished: being recorded, or cut off";
  return complete ? "Complete" : h("span", { title: reason ?? "" }, h("span.flag", "Incomplete"), ` ${reason ?? ""}`);
}

const common = (view) => [
  ["Coil", (row) => h("a", { href: `#/${view}/${row.key}`, title: row.coil, tabIndex: -1 }, row.coil), ".text"],
  ["Time", (row) => moment(row.time_ms), ".text"],
  ["Scanner", (row) => row.scanner, ".text"],
  ["Product", (row) => row.product, ".text"],
  ["Scans", (row) => number(row.scans)],
];
const EXPERTS = ["Marked by", (row) => (row.experts ? counted(row.experts, "expert") : "–")];

export function historyView(_, page) {
  const columns = [
    ...common("coil"),
    ["SSR", (row) => (row.ssr === null && row.recorded && row.finished ? h("span.dim", "unscored") : ratio(row.ssr))],
    ["Alarms", (row) => (row.alarms ? h("span.flag", `▲ ${number(row.alarms)}`) : number(row.alarms))],
    EXPERTS,
    ["State", completeness, ".text"],
  ];
  return coilList("coil", columns, h("span.dim", `${page.about.ssr_note}.`), page);
}

export function markingList(_, page) {
  const own = (row) =>
    row.own === null ? h("span.dim", "to do") : `✓ ${row.own.length ? counted(row.own.length, "mark") : "no edges"}`;
  return coilList(
    "mark",
    [...common("mark"), EXPERTS, ["Your marks", (row) => (row.fault ? completeness(row) : own(row)), ".text"]],
    expertBadge(page),
    page,
  );
}

function coilList(view, columns, corner, { signal, expert }) {
  const [error, list, count] = [errorLine(), h(".panel.scroll.list"), h("span.count")];
  const turn = (label, rows) => button(label, () => change({ offset: Math.max(search.offset + rows, 0) }));
  const [previous, next] = [turn("‹ Previous", -PAGE_ROWS), turn("Next ›", PAGE_ROWS)];
  const only = () => (expert ? "" : search.only);

  const showRows = whenChanged(list, (rows, nothing) => [
    table(columns, rows, (row) => (location.hash = `#/${view}/${row.key}`)),
    !rows.length && h("p.empty.dim", nothing),
  ]);

  const refresh = coalesced(async () => {
    const [since_ms, until_ms] = [Date.parse(search.since) || null, Date.parse(search.until) + MINUTE_MS || null];
    const { offset, text } = search;
    const { rows, total, unread, folders } = await getJson("coils", {
      text,
      since_ms,
      until_ms,
      only: only(),
      offset,
      limit: PAGE_ROWS,
      expert,
    });
    if (offset && offset >= total && !unread) return change({ offset: 0 });
    const nowhere = folders.length
      ? `No coils yet in ${folders.join(", ")}.`
      : "Nothing is being recorded. Start the line with --record DIR to keep its coils.";
    showRows(
      rows,
      unread ? "Searching…" : text || since_ms || until_ms || only() ? "No coil matches this search." : nowhere,
    );
    const range = total > rows.length ? `${number(offset + 1)} to ${number(offset + rows.length)} of ` : "";
    fill(count, range, counted(total, "coil"), unread > 0 && ` so far; ${counted(unread, "file")} still to read`);
    [previous.disabled, next.disabled] = [!offset, offset + PAGE_ROWS >= total];
    if (unread && !signal.aborted) refresh();
  }, error);

  function change(values) {
    Object.assign(search, values);
    list.scrollTop = 0;
    refresh();
  }

  const field = (label, name, element) => {
    Object.assign(element, { value: search[name], oninput: () => change({ [name]: element.value, offset: 0 }) });
    return h("label.row", h("span.dim", label), element);
  };
  const kinds = Object.entries({ "": "All coils", alarms: "With alarms", incomplete: "Incomplete" });
  const filters = h(
    ".panel.row",
    field("Coil id", "text", h("input", { type: "search", autofocus: true })),
    field("From", "since", h("input", { type: "datetime-local" })),
    field("To", "until", h("input", { type: "datetime-local" })),
    !expert &&
      field(
        "Show",
        "only",
        h(
          "select",
          kinds.map(([value, label]) => h("option", { value }, label)),
        ),
      ),
  );
  const timer = setInterval(() => document.hidden || refresh(), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  refresh();
  return h(".column.history", filters, error, list, h(".panel.row", previous, next, count, h(".push", corner)));
}
