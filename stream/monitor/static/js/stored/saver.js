// Keeps the server's file of marks in step with the editor: each change at once, one at a time, until it is in.
//
// Marks are an array of positions, empty for "no edges", or null if the expert has not marked the coil.

import { postJson } from "../api.js";

const RETRY_MS = 1500;

/** Savers go on after their view is left, so closing the tab is the only way to lose a mark. */
const busy = new Set();
addEventListener("beforeunload", (event) => busy.size && event.preventDefault());

/** The saver that still holds unsaved marks of this expert for this coil, if one does. */
export const unfinishedSaver = (path, expert) =>
  [...busy].find((saver) => saver.path === path && saver.expert === expert);

export class Saver {
  fault = null;
  onStatus = () => {};
  /** The marks that are certainly in the file, and those that may be. */
  #certain;
  #possible;

  constructor(path, expert, marks) {
    Object.assign(this, { path, expert, marks });
    this.#settle(marks);
  }

  get saved() {
    return !busy.has(this);
  }

  async save(marks) {
    this.marks = marks;
    if (busy.has(this)) return;
    busy.add(this);
    for (let sent; sent !== this.marks;) {
      this.onStatus();
      sent = await this.#send(this.marks);
    }
    busy.delete(this);
    this.onStatus();
  }

  /** Gives back `marks` if they are now in the file. */
  async #send(marks) {
    const wanted = new Set(marks);
    const add = [...wanted].filter((mark) => !this.#certain.has(mark));
    const remove = [...this.#possible].filter((mark) => !wanted.has(mark));
    // A save that seems to fail may still have been made.
    for (const mark of add) this.#possible.add(mark);
    for (const mark of remove) this.#certain.delete(mark);
    try {
      const answer = await postJson(`${this.path}/marks`, {
        expert: this.expert,
        add,
        remove,
        no_edges: marks?.length === 0,
      });
      this.fault = null;
      // The same expert may have changed some on another page.
      if (marks === this.marks) this.marks = marks = answer.marks;
      this.#settle(marks);
      return marks;
    } catch (error) {
      this.fault = error.message;
      this.onStatus();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  #settle(marks) {
    [this.#certain, this.#possible] = [new Set(marks), new Set(marks)];
  }
}
