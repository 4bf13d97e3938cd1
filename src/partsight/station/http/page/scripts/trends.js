// The trends view: a period's yield, its causes, and the drift of its scores.

import { paced, request } from "./api.js";
import { Chart } from "./chart.js";
import { byId } from "./dom.js";
import { watch } from "./feed.js";
import { dayAndMinute, percent } from "./format.js";
import { showCauses, showCounts } from "./lists.js";

const DAY = 86400e3;

const form = byId("period");
const yieldChart = new Chart(byId("yield-chart"));
const driftChart = new Chart(byId("drift-chart"));
let at = null; // a time in the shift, or the end of the days; null follows the clock
let period = null;

export const showTrends = paced(async () => {
  const { days, job } = Object.fromEntries(new FormData(form));
  const end = new Date(at ?? Date.now());
  const span = days ? { since: new Date(end - days * DAY).toISOString(), until: end.toISOString() } : { shift: at && end.toISOString() };
  try {
    period = await request("statistics", { query: { ...span, job } });
  } catch (error) {
    byId("period-span").textContent = error.message;
    return;
  }
  if (Date.parse(period.until) > Date.now()) at = null;
  byId("later").setAttribute("aria-disabled", at === null);
  byId("period-span").textContent = `${dayAndMinute(period.since)} to ${dayAndMinute(period.until)}`;
  byId("period-yield").textContent = percent(period.yield);
  showCounts(byId("period-counts"), period.counts);
  showCauses(byId("causes"), period.causes);
  showYield(period.steps);
  showDrift(period.steps);
}, 0);

const fiveTicks = (first, step) => [0, 1, 2, 3, 4].map((place) => first + place * step);

function showYield(steps) {
  const least = Math.min(...steps.map((step) => step.yield ?? 100));
  const step = [1, 2, 5, 10, 25].find((each) => 100 - 4 * each <= least);
  const lines = [{ key: "yield", title: "Passed" }];
  yieldChart.show({ steps, lines, ticks: fiveTicks(100 - 4 * step, step), label: (tick) => `${tick}%`, value: percent });
}

/** Passed pieces that creep towards the limit warn before any fails. Where nothing is forbidden, confidence does. */
function showDrift(steps) {
  const has = (key) => steps.some((step) => step[key] != null);
  const scored = has("score") || !has("confidence");
  const lines = scored
    ? [{ key: "score", title: "Mean" }, { key: "highest_score", title: "Highest" }]
    : [{ key: "confidence", title: "Mean" }];
  const highest = Math.max(1, ...steps.map((step) => step.highest_score ?? 0));
  const value = (score) => score.toFixed(2);
  byId("drift-title").textContent = scored ? "Scores of the pieces that passed" : "Confidence of the detections";
  driftChart.show({ steps, lines, ticks: fiveTicks(0, Math.ceil(highest) / 4), label: value, value, limit: scored && 1 });
}

function move(way) {
  if (!period || (way > 0 && at === null)) return;
  const [since, until] = [period.since, period.until].map(Date.parse);
  if (form.elements.days.value) at = until + way * form.elements.days.value * DAY;
  else at = way < 0 ? since - 1 : until;
  if (way > 0 && at > Date.now() - 60e3) at = null;
  showTrends();
}

export function startTrends() {
  form.addEventListener("change", showTrends);
  byId("earlier").addEventListener("click", () => move(-1));
  byId("later").addEventListener("click", () => move(1));
  let shownAt = 0;
  watch(({ live }) => {
    if (!live || byId("trends-view").hidden || Date.now() - shownAt < 5000) return;
    shownAt = Date.now();
    showTrends();
  });
}
