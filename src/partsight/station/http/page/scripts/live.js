// The live view: the current piece's picture, and the shift beside it.

import { paced, request } from "./api.js";
import { openDetails } from "./details.js";
import { byId } from "./dom.js";
import { state, watch } from "./feed.js";
import { minute, percent } from "./format.js";
import { pieceRow, showCauses, showCounts } from "./lists.js";
import { Viewer } from "./viewer.js";

const LATEST = 12;
const TOP_CAUSES = 3;
const HINT = "Pieces appear here as they come. You can also drop photographs on this page.";

const viewer = new Viewer(byId("live-viewer"));
const recent = byId("recent");
let latest = [];
let shown = null;
let pressed = false;

function showPicture({ link, live, upload }) {
  shown = link !== "open" ? null : upload ? upload.piece : live.piece;
  byId("open").hidden = !shown;
  byId("live-viewer").classList.toggle("past", Boolean(live && (live.busy || live.problems.length)));
  if (shown) viewer.show(shown);
  else viewer.clear(live && !live.problems.length && !upload ? HINT : "");
}

async function showShift() {
  try {
    const [shift, pieces] = await Promise.all([
      request("statistics", { query: { steps: 1 } }),
      request("pieces", { query: { limit: LATEST } }),
    ]);
    byId("shift-span").textContent = `since ${minute(shift.since)}`;
    byId("yield").textContent = percent(shift.yield);
    showCounts(byId("counts"), shift.counts);
    showCauses(byId("top-causes"), shift.causes.slice(0, TOP_CAUSES));
    latest = pieces;
    showLatest();
  } catch {
    byId("yield").textContent = percent(null); // the banner gives the reason
  }
}

/** Rows must not move from under a finger, nor take the keyboard's place with them. */
function showLatest() {
  if (pressed) return;
  const focused = recent.querySelector(":focus-visible")?.parentElement.dataset.piece;
  const pieces = latest;
  recent.replaceChildren(...pieces.map((piece) => pieceRow(piece, () => openDetails(piece, pieces))));
  if (focused) (recent.querySelector(`[data-piece="${focused}"] button`) ?? recent.querySelector("button"))?.focus();
}

export function startLive() {
  const refresh = paced(showShift, 500);
  let seen;
  watch(showPicture);
  watch(({ live }) => {
    // A new minute may begin a new shift.
    const now = live && `${live.version} ${new Date().getMinutes()}`;
    if (now && now !== seen && live.job.rules) refresh();
    seen = now;
  });
  byId("open").addEventListener("click", () => openDetails(shown));
  recent.addEventListener("pointerdown", () => (pressed = true));
  for (const type of ["pointerup", "pointercancel"]) {
    addEventListener(type, () => {
      if (pressed && state.live) refresh();
      pressed = false;
    });
  }
}
