// What is known of the station at this moment. Silence counts as news: the station answers at least
// once a second, so a server that hangs is noticed as surely as one that is gone.

import { request, sleep } from "./api.js";

const PATIENCE = 2.5; // seconds

export const state = {
  link: "connecting", // or "open", "lost", "locked"
  live: null, // the answer of GET /live, only while the link is open
  upload: null, // this page's own file, while it has no verdict from the station
};
const listeners = [];

export const watch = (listener) => listeners.push(listener);

export function update(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener(state);
}

export async function follow() {
  // A hidden tab's timers stand still, so it must not come back with what it last knew.
  document.addEventListener("visibilitychange", () => {
    if (state.link === "open") update({ link: "connecting", live: null });
  });
  for (;;) {
    const pause = document.hidden ? 200 : await listen();
    await sleep(pause);
  }
}

async function listen() {
  const asked = Date.now();
  try {
    const live = await request("live", { query: { after: state.live?.version }, seconds: PATIENCE });
    // An answer that waited while the device slept is as old as none.
    const fresh = !document.hidden && Date.now() - asked < 1000 * PATIENCE;
    update(fresh ? { link: "open", live } : { link: "connecting", live: null });
    return 30;
  } catch (error) {
    update({ link: error.status === 401 ? "locked" : "lost", live: null, error: error.message });
    return 500;
  }
}
