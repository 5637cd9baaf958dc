// Chooses the view from the address: #/live/SCANNER, #/history, #/coil/KEY, #/mark, #/mark/KEY, #/review/KEY.
// A view is a function of (argument, page) that gives its element. `page.signal` aborts when it is left.

import { getJson } from "./api.js";
import { button, fill, h } from "./dom.js";
import { liveView } from "./live/view.js";
import { coilView } from "./stored/coil.js";
import { editorView } from "./stored/editor.js";
import { withExpert } from "./stored/expert.js";
import { historyView, markingList } from "./stored/history.js";
import { reviewView } from "./stored/review.js";

const VIEWS = {
  live: ["live", liveView],
  history: ["history", historyView],
  coil: ["history", coilView],
  mark: ["mark", withExpert((key, page) => (key ? editorView : markingList)(key, page))],
  review: ["mark", reviewView],
};
const RETRY_MS = 2000;

const main = document.querySelector("main");
let leaving = new AbortController();
let about;

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  try {
    about ??= await getJson("about");
    document.querySelector("nav a[href='#/live']").hidden = !about.live;
    let [, name, argument = ""] = location.hash.split("/");
    if (!Object.hasOwn(VIEWS, name) || (name === "live" && !about.live)) name = about.live ? "live" : "history";
    const [tab, view] = VIEWS[name];
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
    document.title = "coilscan";
    fill(main, h("p.prompt.dim", "Opening…"));
    const element = await view(decodeURIComponent(argument), { signal, about, reload: show });
    if (signal.aborted) return;
    fill(main, element);
    main.querySelector("[autofocus]")?.focus();
  } catch (error) {
    if (signal.aborted) return;
    if (!about) setTimeout(show, RETRY_MS);
    const ways = h(
      ".row",
      button("Try again", show),
      h("a.button", { href: location.hash.startsWith("#/mark") ? "#/mark" : "#/history" }, "All coils"),
    );
    fill(
      main,
      h(".panel.prompt", h("h1", "This cannot be shown"), h("p.error", { role: "alert" }, error.message), ways),
    );
  }
}

addEventListener("hashchange", show);
show();
