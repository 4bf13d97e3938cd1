// The banner. It is worked out afresh from the state each time, so nothing old can linger in it.

import { hasToken } from "./api.js";
import { byId, setItems, setText } from "./dom.js";
import { watch } from "./feed.js";
import { ago, second } from "./format.js";

const PASS_LASTS = 60; // seconds, after which the piece before the camera may well be another
const MOST_REASONS = 3;

const fault = (word, reasons) => ({ kind: "fault", word, reasons });
const idle = (word, ...reasons) => ({ kind: "idle", word, reasons });

function bannerFor({ link, live, upload, error }) {
  if (link === "connecting") return idle("CONNECTING");
  if (link === "lost") return fault("NO CONNECTION", [error, "No verdict can be shown until it is back."]);
  if (link === "locked") {
    return fault("SIGNED OUT", [hasToken() ? "The station's token has changed. Sign in again." : "Sign in to see the line."]);
  }
  if (live.problems.length) return fault("STATION FAULT", live.problems);
  if (upload) return upload;
  if (live.busy) return idle("INSPECTING");

  const { piece, age } = live;
  if (!piece) {
    return idle("READY", live.job.rules ? "No piece has come yet." : "This job has no rules, so it gives boxes and no verdict.");
  }
  const about = { name: piece.image, time: second(piece.inspected_at), age: ago(age) };
  if (piece.verdict === "pass" && age > PASS_LASTS) return { ...idle("WAITING", "No piece has come since this one."), ...about };
  return { kind: piece.verdict, word: piece.verdict.toUpperCase(), reasons: piece.reasons, ...about };
}

function show(state) {
  const { kind, word, reasons, name = "", time = "", age = "" } = bannerFor(state);
  const shown = reasons.length > MOST_REASONS ? reasons.slice(0, MOST_REASONS - 1) : reasons;
  const more = reasons.length - shown.length;
  byId("banner").dataset.state = kind;
  byId("banner").classList.toggle("long", word.length > 4);
  setText(byId("verdict"), word);
  setText(byId("piece"), name);
  setItems(byId("reasons"), more ? [...shown, `and ${more} more`] : shown);
  setText(byId("time"), time);
  setText(byId("age"), age);
  setItems(byId("warnings"), state.live?.warnings ?? []);
}

export const startBanner = () => watch(show);
