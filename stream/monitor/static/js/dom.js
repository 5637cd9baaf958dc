// Building the page. Strings only ever become text nodes, so a coil's id or an expert's name is never markup.

const PRESSED_RETRY_MS = 50;

/** h("p.dim", {title: "…"}, "text", child). The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, label);

export const errorLine = () => h("p.error", { role: "alert" });

/** `columns` are [heading, row => content, classes?]. `onPick` makes the rows clickable. */
export function table(columns, rows, onPick) {
  const cells = (tag, content) => columns.map((column) => h(`${tag}${column[2] ?? ""}`, content(column)));
  const line = (row) => {
    const drawn = cells("td", ([, content]) => content(row));
    if (!onPick) return h("tr", drawn);
    const onkeydown = (event) => event.key === "Enter" && onPick(row);
    return h("tr.pick", { tabIndex: 0, onclick: () => onPick(row), onkeydown }, drawn);
  };
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        cells("th", ([heading]) => heading),
      ),
    ),
    h("tbody", rows.map(line)),
  );
}

/** A function that redraws `element` only when its data differ: a redraw ends a scroll or a selection.
 *  It would end a click too, so it waits while a link, a button or a row is pressed. */
export function whenChanged(element, draw) {
  let shown, retry;
  return function show(...data) {
    clearTimeout(retry);
    const text = JSON.stringify(data);
    if (text === shown) return;
    if (element.querySelector(":is(a, button, .pick):active")) {
      retry = setTimeout(show, PRESSED_RETRY_MS, ...data);
      return;
    }
    fill(element, draw(...data));
    shown = text;
  };
}
