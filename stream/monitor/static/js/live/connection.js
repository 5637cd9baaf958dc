// The WebSocket to the monitor. It asks for one frame at a time, and mends itself.
//
// A pulled cable closes nothing, so silence is watched for here, by the page's own clock.

import { getJson, unpack } from "../api.js";

const STALE_MS = 2200;
const GIVE_UP_MS = 5000;
const RETRY_MS = 700;
const HIDDEN_MS = 400;
const WATCH_MS = 200;

/** `view` has request(), opened(), show(frame) and lost(seconds since the last frame). */
export function connect(view, signal) {
  let socket;
  let heard = performance.now();
  let active;

  function drop() {
    socket.onopen = socket.onmessage = null;
    socket.close();
  }

  function open() {
    const own = (socket = new WebSocket(new URL("api/live", location.href.replace(/^http/, "ws"))));
    const ask = () => own.readyState === WebSocket.OPEN && own.send(JSON.stringify(view.request()));
    active = performance.now();
    own.binaryType = "arraybuffer";
    own.onopen = () => {
      view.opened();
      ask();
    };
    own.onmessage = ({ data }) => {
      view.show(unpack(data));
      heard = active = performance.now();
      if (document.hidden) setTimeout(ask, HIDDEN_MS);
      else ask();
    };
  }

  function watch() {
    const now = performance.now();
    const closed = socket.readyState === WebSocket.CLOSED;
    if (closed || now - heard > STALE_MS) view.lost((now - heard) / 1000);
    if (now - active < (closed ? RETRY_MS : GIVE_UP_MS)) return;
    drop();
    open();
    // A refused WebSocket does not say why.
    if (closed) getJson("about").catch((error) => error.status === 401 && location.reload());
  }

  open();
  const timer = setInterval(watch, WATCH_MS);
  document.addEventListener("visibilitychange", watch, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    drop();
  });
}
