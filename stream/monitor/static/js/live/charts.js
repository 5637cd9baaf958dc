// The live view's two small plots: the latest scan across the strip, and the trend over coils.

import { INK, Surface } from "../draw/plot.js";

const LEAST_TREND_COILS = 10;

/** `scene()` gives {profile, across, width, borders, colours}. */
export function profilePlot(scene) {
  return new Surface("cross", "Cross profile", { left: 2.8, right: 0.2, top: 0.5, bottom: 1.4 }, (surface) => {
    const { box, rem } = surface;
    surface.text("Operator side", box.left, box.bottom + 0.8 * rem, "left");
    surface.text("Motor side", box.right, box.bottom + 0.8 * rem, "right");
    const { profile, across, width, borders, colours } = scene() ?? {};
    if (!profile?.length) return;
    const margin = (colours[1] - colours[0]) / 10;
    const hottest = Math.max(colours[1], ...profile.filter(Number.isFinite));
    const [x, y] = [surface.x(0, width), surface.y(colours[0] - margin, hottest + margin)];
    surface.grid(y);
    surface.inside(() => {
      for (const border of borders ?? []) surface.upright(x(border), INK.dim, 1, [4, 4]);
      surface.line(profile.length, (index) => [x((index + 0.5) * across), y(profile[index])], INK.ink, 2);
    });
  });
}

/** A bar for each scored coil, hollow if it was incomplete; a dot for the uniformity of an unscored one. */
export function trendPlot(coils) {
  return new Surface("bars", "Trend over coils", { left: 2.8, right: 0.2, top: 0.5, bottom: 1.7 }, (surface) => {
    const { box, context, rem } = surface;
    const trend = coils();
    const [x, y] = [surface.x(Math.min(trend.length - LEAST_TREND_COILS, 0), trend.length), surface.y(0, 1)];
    surface.grid(y);
    if (!trend.length) surface.text("No coil has ended yet", (box.left + box.right) / 2, y(0.75));
    surface.text("latest", box.right, box.bottom + 1.1 * rem, "right");
    surface.text("▮ SSR   ▯ incomplete   ● uniformity", 0, box.bottom + 1.1 * rem, "left");
    trend.forEach(({ ssr, uniformity, complete }, index) => {
      if (ssr === null) {
        if (uniformity !== null) surface.text("●", x(index + 0.5), y(uniformity), "center", INK.ink);
        return;
      }
      const bar = [x(index + 0.2), box.bottom, 0.6 * x.gain, Math.min(y(ssr) - box.bottom, -2)];
      context.fillStyle = context.strokeStyle = INK.blue;
      context[complete ? "fillRect" : "strokeRect"](...bar);
    });
  });
}
