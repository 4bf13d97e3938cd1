// Photographs dropped on the page or chosen there. They are sent one by one, and each keeps a row.

import { paced, request } from "./api.js";
import { openDetails } from "./details.js";
import { byId } from "./dom.js";
import { state, update, watch } from "./feed.js";
import { counted } from "./format.js";
import { pieceRow, verdictTag } from "./lists.js";

const waiting = [];
let done = [];
let newest; // the time of the last piece that the feed brought
let earlier; // the times of the pieces that came before the upload in the banner

function add(files) {
  for (const file of files) {
    const row = pieceRow({ image: file.name }, () => {}, { tag: verdictTag(null, "Waiting") });
    byId("upload-list").append(row);
    waiting.push({ file, row, job: state.live?.job });
  }
  if (!waiting.length) return;
  byId("uploads").hidden = false;
  location.hash = "live";
  sendAll();
}

const sendAll = paced(async () => {
  while (waiting.length) {
    const { file, row, job } = waiting.shift();
    takeBanner({ kind: "idle", word: "INSPECTING", name: file.name, reasons: [] });
    const piece = await send(file, job);
    const objects = piece.verdict ? null : counted(piece.detections.length, "object");
    done.push(piece);
    row.replaceWith(pieceRow(piece, () => openDetails(piece, done), objects ? { tag: verdictTag(null, objects) } : {}));
    if (piece.piece !== undefined) handBack();
    else if (objects) takeBanner({ kind: "idle", word: objects.toUpperCase(), name: file.name, reasons: [], piece });
    else takeBanner({ kind: "uninspected", word: "UNINSPECTED", name: file.name, reasons: piece.reasons });
  }
}, 0);

async function send(file, job) {
  const query = { name: file.name.slice(-255), job: job?.number, picture: true };
  try {
    return await request(job?.rules === false ? "detect" : "inspect", { method: "POST", query, body: file, seconds: 120 });
  } catch (error) {
    return { image: file.name, verdict: "uninspected", reasons: [error.message] };
  }
}

function takeBanner(upload) {
  earlier = new Set([newest, ...done.map((piece) => piece.inspected_at)]);
  update({ upload });
}

/** The feed may still hold the piece before this one, whose verdict must not flash up. */
function handBack() {
  update({ upload: null, ...(state.live && { live: { ...state.live, version: null, busy: true } }) });
}

export function startUploads() {
  const input = byId("file");
  byId("choose").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    add(input.files);
    input.value = "";
  });
  byId("clear-uploads").addEventListener("click", () => {
    waiting.length = 0;
    done = [];
    byId("upload-list").replaceChildren();
    byId("uploads").hidden = true;
  });
  // Nothing on the page can be dragged, so a slip of the mouse is never taken for a dropped file.
  addEventListener("dragstart", (event) => event.preventDefault());
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (state.link !== "locked") add(event.dataTransfer.files);
  });
  // The line's next piece takes the banner back.
  watch(({ upload, live }) => {
    if (!live?.piece) return;
    newest = live.piece.inspected_at;
    if (upload && !earlier.has(newest)) update({ upload: null });
  });
}
