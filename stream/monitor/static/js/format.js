// Numbers and times as people read them. A dash stands for no value.

const formats = [];

export function number(value, digits = 0) {
  if (!Number.isFinite(value)) return "–";
  formats[digits] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay: "negative",
  });
  return formats[digits].format(value);
}

export const signed = (value, digits = 1) => (value > 0 ? "+" : "") + number(value, digits);
export const ratio = (value) => number(value, 3);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rounded down: 100% is all of it. */
export const percent = (share) =>
  Number.isFinite(share) ? `${number(Math.floor(share * 1000 + 1e-6) / 10, 1)}%` : "–";

/** In the browser's own time zone. Swedish happens to write dates as ISO 8601 does. */
export const moment = (ms) => new Date(ms).toLocaleString("sv-SE");
export const clock = (ms) => moment(ms).slice(-8);

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
