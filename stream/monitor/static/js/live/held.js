// A map that the page holds and the monitor only adds to. It is never larger than what is on the screen.

export class HeldMap {
  key = "";
  stop = 0;
  scene = null;
  #cells = new Float32Array(0);

  forget() {
    this.key = "";
  }

  /** `map` is a frame's answer to our request, and `picture` what the frame says of the coil. */
  take(map, picture) {
    const [fresh, old] = [map.celsius, this.key === map.key ? this.scene.celsius : null];
    const { stride, depth } = fresh;
    let celsius = old;
    if (!old || picture.stop !== this.stop) {
      const joins = old && fresh.start >= old.start && fresh.start <= old.start + old.count * stride;
      const [from, to] = joins
        ? [map.range[0], fresh.start].map((scan) => Math.floor((scan - old.start) / stride))
        : [0, 0];
      const dropped = Math.min(Math.max(from, 0), to);
      const count = to - dropped + fresh.count;
      const kept = this.#cells.subarray(dropped * depth, to * depth);
      if (this.#cells.length < count * depth) this.#cells = new Float32Array((count + 256) * depth);
      this.#cells.set(kept);
      this.#cells.set(fresh.cells, kept.length);
      celsius = { ...fresh, start: fresh.start - (to - dropped) * stride, count, cells: this.#cells };
    }
    [this.key, this.stop] = [map.key, picture.stop];
    this.scene = { ...map, celsius, pixels: [0, picture.width], unit: picture.unit };
  }

  clear() {
    this.forget();
    this.scene = null;
  }
}
