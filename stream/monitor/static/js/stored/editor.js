// The edge editor. It is blind: it never asks the server for anything but the picture and this expert's marks.

import { coalesced, getJson } from "../api.js";
import { button, errorLine, fill, h, whenChanged } from "../dom.js";
import { counted, number } from "../format.js";
import { expertBadge } from "./expert.js";
import { Marker } from "./marker.js";
import { Saver, unfinishedSaver } from "./saver.js";
import { Viewer, heading, openCoil } from "./viewer.js";

const KEYS = {
  Click: "add a mark",
  "← →": "nudge; Shift: by 10",
  Drag: "move a mark",
  Delete: "remove it",
  "Ctrl+Z, Y": "undo, redo",
  "+ − 0": "zoom",
  M: "mark the middle",
  Esc: "let go of the mark",
};

export async function editorView(key, page) {
  const { signal, expert } = page;
  const coil = await openCoil(key);
  const saver =
    unfinishedSaver(coil.path, expert) ??
    new Saver(coil.path, expert, (await getJson(`${coil.path}/marks`, { expert })).marks);
  const marker = new Marker(saver, coil.rows);
  const viewer = new Viewer(coil, marker, { signal, smooth: true });
  const [unsaved, error, status, chips] = [
    errorLine(),
    errorLine(),
    h("span.saved", { role: "status" }),
    h(".row.scroll.marks"),
  ];

  const nextCoil = coalesced(async () => {
    const next = await getJson(`${coil.path}/unmarked`, { expert });
    location.hash = next.key ? `#/mark/${next.key}` : "#/mark";
  }, error);
  const controls = {
    undo: button("Undo", () => marker.undo()),
    redo: button("Redo", () => marker.redo()),
    remove: button("Delete mark", () => marker.remove()),
    noEdges: button("Done, no edges", () => marker.noEdges(), { title: "You have looked, and the coil has no edge" }),
    withdraw: button("Clear all", () => marker.withdraw(), { title: "As if you had not looked at this coil" }),
    review: button("Compare with the others", () => (location.hash = `#/review/${key}`), {
      title: "Once your own marks are saved",
    }),
    next: button("Next coil", nextCoil, { className: "primary" }),
  };

  const showChips = whenChanged(chips, (marks, selected) => {
    const pick = (mark) => () => {
      marker.select(mark);
      viewer.goTo(mark);
    };
    if (marks?.length)
      return marks.map((mark) => button(number(mark), pick(mark), { ariaPressed: String(mark === selected) }));
    return h(
      "span.dim",
      marks
        ? "You found no edges in this coil."
        : "Click on the map wherever the temperature pattern changes along the coil.",
    );
  });

  function show() {
    const { marks, saved, fault } = saver;
    const state =
      marks === null ? "Not marked yet" : `✓ Saved: ${marks.length ? counted(marks.length, "mark") : "no edges"}`;
    status.textContent = fault ? "Not saved" : saved ? state : "Saving…";
    fill(unsaved, fault && `▲ Your last change is NOT SAVED. ${fault} Keep this page open: it keeps trying.`);
    showChips(marks, marker.selected);
    const usable = {
      undo: marker.canUndo,
      redo: marker.canRedo,
      remove: marker.selected !== null,
      noEdges: marks === null,
      withdraw: marks !== null,
      review: marks !== null && saved,
      next: saved,
    };
    for (const [name, control] of Object.entries(controls)) control.disabled = !usable[name];
    viewer.draw();
  }

  saver.onStatus = show;
  marker.middle = () => viewer.along.middle;
  marker.onChange = () => {
    const { selected } = marker;
    if (selected !== null && (selected < viewer.along.from || selected > viewer.along.to))
      viewer.goTo(selected, viewer.along.span);
    show();
  };
  show();
  const { review, next, ...editing } = controls;
  return h(
    ".column.stored.editor",
    heading(coil, expertBadge(page), review, next),
    unsaved,
    error,
    viewer.element,
    h(
      ".below",
      h("section.panel.column.verdict", h(".row", Object.values(editing), h(".push", status)), chips),
      h(
        "section.panel.scroll",
        h(
          "dl.keys",
          Object.entries(KEYS).flatMap(([keys, job]) => [h("dt", keys), h("dd", job)]),
        ),
      ),
    ),
  );
}
