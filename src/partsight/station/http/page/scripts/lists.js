// Lists that several views share: pieces, counts and causes.

import { button, element } from "./dom.js";
import { MARKS, VERDICTS, moment, number, second } from "./format.js";

export function verdictTag(verdict, text = VERDICTS[verdict]) {
  return element("b", { class: "tag", "data-verdict": verdict ?? "" }, text);
}

export function pieceRow(piece, open, { detailed = false, tag = verdictTag(piece.verdict) } = {}) {
  const time = piece.inspected_at ? (detailed ? moment : second)(piece.inspected_at) : "";
  const cells = [tag, element("span", { class: "name" }, element("bdi", {}, piece.image)), element("time", {}, time)];
  if (detailed) {
    cells.push(
      element("small", { class: "job" }, piece.job_name ?? ""),
      element("small", { class: "why" }, piece.verdict === "pass" ? "" : piece.reasons.join(" · ")),
      element("small", { class: "mark" }, MARKS[piece.mark] ?? ""),
    );
  }
  return element("li", { "data-piece": piece.piece ?? "" }, button({ title: piece.image }, open, ...cells));
}

export function showCounts(list, counts) {
  const cell = ([verdict, title]) =>
    element("div", { "data-verdict": verdict }, element("dt", {}, title), element("dd", {}, number(counts[verdict])));
  list.replaceChildren(...Object.entries(VERDICTS).map(cell));
}

/** The most frequent first, each with a bar. */
export function showCauses(list, causes) {
  const row = ({ cause, count }) => {
    const bar = element("i");
    bar.style.width = `${(100 * count) / causes[0].count}%`;
    return element("li", {}, element("bdi", {}, cause), element("b", {}, number(count)), bar);
  };
  list.replaceChildren(...causes.map(row));
}
