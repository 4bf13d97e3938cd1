// One piece in full: its picture, its record, and the mark that says what it really was.

import { request } from "./api.js";
import { byId, element, setItems } from "./dom.js";
import { watch } from "./feed.js";
import { MARKS, VERDICTS, moment } from "./format.js";
import { Viewer } from "./viewer.js";

const dialog = byId("details");
const viewer = new Viewer(byId("details-viewer"));
const markButtons = byId("marks").querySelectorAll("button");
let pieces = [];
let place = 0;

/** Previous and Next walk through `among`, as it is now. */
export function openDetails(piece, among = [piece]) {
  pieces = [...among];
  viewer.clear();
  viewer.fit();
  go(pieces.indexOf(piece));
  if (!dialog.open) dialog.showModal();
}

function go(wanted) {
  if (!pieces[wanted]) return;
  place = wanted;
  const piece = pieces[place];
  const tag = byId("details-verdict");
  tag.textContent = VERDICTS[piece.verdict] ?? "No verdict";
  tag.dataset.verdict = piece.verdict ?? "";
  byId("details-name").textContent = piece.image;
  setItems(byId("details-reasons"), piece.reasons ?? []);
  byId("facts").replaceChildren(...facts(piece).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  // Not `disabled`, which would drop the keyboard's focus at the end of the list.
  byId("previous").setAttribute("aria-disabled", place === 0);
  byId("next").setAttribute("aria-disabled", place === pieces.length - 1);
  showMark(piece);
  viewer.show(piece);
}

function facts(piece) {
  const counts = new Map();
  for (const { label } of piece.detections ?? []) counts.set(label, (counts.get(label) ?? 0) + 1);
  const found = [...counts].map(([label, count]) => `${count}\u00a0×\u00a0${label}`).join(", ");
  return [
    ["Time", piece.inspected_at && moment(piece.inspected_at)],
    ["Job", piece.job_name],
    ["Trigger", piece.trigger],
    ["Score", piece.score == null ? null : `${piece.score.toFixed(2)}, where 1 is the limit`],
    ["Found", piece.detections && (found || "nothing")],
    ...Object.entries(piece.values ?? {}).map(([name, value]) => [name, [value].flat().join(", ") || "none"]),
    ...(piece.notes ?? []).map((note) => ["Note", note]),
    ["Reference", piece.reference],
    ["Size", piece.width && `${piece.width} × ${piece.height} px`],
    ["Number", piece.piece],
    ["Model", piece.model_sha256?.slice(0, 12)],
    ["Rules", piece.rules_sha256?.slice(0, 12)],
  ].filter(([, value]) => value != null);
}

function showMark(piece, error) {
  byId("marks").hidden = piece.piece === undefined;
  for (const each of markButtons) each.setAttribute("aria-pressed", each.value === piece.mark);
  const lost = piece.picture_kept === false ? " Its picture was not kept, so it cannot be trained on." : "";
  const status = piece.mark ? `Saved: ${MARKS[piece.mark].toLowerCase()}. Press again to take it back.${lost}` : "";
  byId("mark-status").textContent = error ?? status;
  byId("mark-status").classList.toggle("error", Boolean(error));
}

async function mark(event) {
  if (event.detail > 1) return; // the second half of a double click on whatever lay here before
  const piece = pieces[place];
  const json = { mark: piece.mark === event.target.value ? null : event.target.value };
  let error;
  try {
    Object.assign(piece, { mark: null }, await request(`pieces/${piece.piece}/mark`, { method: "PUT", json }));
    document.dispatchEvent(new CustomEvent("marked", { detail: piece }));
  } catch (refusal) {
    error = `Not saved. ${refusal.message}`;
  }
  if (piece === pieces[place]) showMark(piece, error);
}

export function startDetails() {
  byId("previous").addEventListener("click", () => go(place - 1));
  byId("next").addEventListener("click", () => go(place + 1));
  byId("close").addEventListener("click", () => dialog.close());
  for (const each of markButtons) each.addEventListener("click", mark);
  dialog.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.defaultPrevented) go(place + step);
  });
  // The dialog covers the banner, and must not hide that the station has gone.
  let wasSound = true;
  watch(({ link, live }) => {
    const sound = link === "connecting" || (link === "open" && !live.problems.length);
    if (link === "locked" || (wasSound && !sound)) dialog.close();
    wasSound = sound;
  });
}
