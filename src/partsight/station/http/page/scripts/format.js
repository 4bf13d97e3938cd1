// Numbers and times as the operator reads them. Times are in the browser's zone.

export const VERDICTS = { pass: "Pass", fail: "Fail", uninspected: "Uninspected" };
export const MARKS = { good: "Was good", faulty: "Was faulty" };

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (time) => format.format(new Date(time));
};
const MINUTE = { hour: "2-digit", minute: "2-digit" };
const DAY = { day: "numeric", month: "short" };

export const minute = formatter(MINUTE);
export const second = formatter({ ...MINUTE, second: "2-digit" });
export const day = formatter(DAY);
export const dayAndMinute = formatter({ ...DAY, ...MINUTE });
export const moment = formatter({ year: "numeric", ...DAY, ...MINUTE, second: "2-digit" });

export const number = (count) => count.toLocaleString();
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/** Rounded down, so that 100% means that every piece passed. */
export const percent = (share) => (share == null ? "–" : `${(Math.floor(10 * share + 1e-9) / 10).toFixed(1)}%`);

export function ago(seconds) {
  if (seconds < 2) return "just now";
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]].find(([, least]) => seconds >= least);
  return `${Math.floor(seconds / length)} ${unit} ago`;
}
