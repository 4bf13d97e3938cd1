// A line chart over the steps of a period. Pointing at it, or the arrow keys, read out one step.

import { element, shape } from "./dom.js";
import { counted, day, dayAndMinute, minute, total } from "./format.js";

const HOUR = 3600e3;

export class Chart {
  #plot = null;
  #chosen = null;

  constructor(frame) {
    this.svg = shape("svg", { tabindex: 0, role: "img" });
    this.legend = element("p", { class: "legend", "aria-live": "polite" });
    frame.append(this.legend, element("div", {}, this.svg));
    new ResizeObserver(() => this.#draw()).observe(this.svg.parentElement);
    for (const type of ["pointerdown", "pointermove"]) this.svg.addEventListener(type, (event) => this.#point(event));
    this.svg.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.#choose(null));
    this.svg.addEventListener("blur", () => this.#choose(null));
    this.svg.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step && this.#plot) this.#choose((this.#chosen ?? -1) + step);
    });
  }

  /** `lines` are {key, title}; `ticks` rise evenly and bound the axis; `limit` is drawn across. */
  show(plot) {
    this.#plot = plot;
    this.svg.setAttribute("aria-label", plot.lines.map((line) => line.title).join(", "));
    this.#draw();
  }

  #point(event) {
    if (!this.#plot) return;
    const share = (event.clientX - this.svg.getBoundingClientRect().left - this.left) / this.across;
    this.#choose(Math.floor(share * this.#plot.steps.length));
  }

  #choose(place) {
    this.#chosen = place === null ? null : Math.min(Math.max(place, 0), this.#plot.steps.length - 1);
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.svg.parentElement;
    if (!this.#plot || !width) return;
    const { steps, lines, ticks, label, limit } = this.#plot;
    const em = parseFloat(getComputedStyle(this.svg).fontSize);
    const [top, bottom] = [em, height - 2 * em];
    [this.left, this.across] = [3.4 * em, width - 3.4 * em];
    const x = (place) => this.left + (this.across * place) / steps.length;
    const y = (value) => bottom - ((bottom - top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
    const rule = (value, kind) => shape("path", { class: kind, d: `M${this.left} ${y(value)}H${width}` });

    const parts = ticks.flatMap((tick) => [
      rule(tick, "grid"),
      shape("text", { x: this.left - 0.6 * em, y: y(tick) + 0.35 * em, "text-anchor": "end" }, label(tick)),
    ]);
    for (const [place, text] of timeTicks(steps, this.across / (5 * em))) {
      if (x(place) < width - 2 * em) parts.push(shape("text", { x: x(place), y: height - 0.4 * em, "text-anchor": "middle" }, text));
    }
    if (limit) {
      parts.push(rule(limit, "limit"), shape("text", { x: width, y: y(limit) + 1.3 * em, "text-anchor": "end" }, "limit"));
    }
    if (steps[this.#chosen]) parts.push(shape("path", { class: "cursor", d: `M${x(this.#chosen + 0.5)} ${top}V${bottom}` }));
    lines.forEach(({ key }, line) => {
      const points = steps.map((step, place) => (step[key] == null ? null : `${x(place + 0.5)} ${y(step[key])}`));
      // A step without pieces breaks the line.
      const d = points.map((point, place) => (point ? (points[place - 1] ? "L" : "M") + point : "")).join("");
      const dots = points.map((point) => (point ? `M${point}h0` : "")).join("");
      parts.push(shape("path", { class: `line line-${line}`, d }), shape("path", { class: `dots line-${line}`, d: dots }));
    });
    this.svg.replaceChildren(...parts);
    this.#readOut(steps[this.#chosen]);
  }

  #readOut(step) {
    const { lines, value } = this.#plot;
    const keys = lines.map(({ key, title }, line) =>
      element("span", { class: `line-${line}` }, step?.[key] == null ? title : `${title} ${value(step[key])}`),
    );
    const about = step ? `${dayAndMinute(step.start)}, ${counted(total(step.counts), "piece")}` : "";
    this.legend.replaceChildren(...keys, element("time", {}, about));
  }
}

/** Whole local hours or days, no more than `most` of them, each with its place among the steps. */
function timeTicks(steps, most) {
  if (!steps.length) return [];
  const [start, length] = [Date.parse(steps[0].start), 1000 * steps[0].seconds];
  const span = length * steps.length;
  const hours = [1, 2, 3, 6, 12, 24, 48, 120, 240].find((each) => span / (each * HOUR) <= most) ?? 480;
  const ticks = [];
  const time = new Date(start);
  for (time.setHours(0, 0, 0, 0); time < start + span; time.setHours(time.getHours() + hours)) {
    if (time >= start) ticks.push([(time - start) / length, (time.getHours() ? minute : day)(time)]);
  }
  return ticks;
}
