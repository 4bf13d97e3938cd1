// Starts the parts of the screen, and switches between its views.

import { startBanner } from "./banner.js";
import { startDetails } from "./details.js";
import { byId } from "./dom.js";
import { follow, watch } from "./feed.js";
import { startJobs } from "./jobs.js";
import { startLive } from "./live.js";
import { search, startSearch } from "./search.js";
import { startSession } from "./session.js";
import { showTrends, startTrends } from "./trends.js";
import { startUploads } from "./uploads.js";

const VIEWS = { live: () => {}, history: search, trends: showTrends };

function showView() {
  const view = Object.keys(VIEWS).find((name) => `#${name}` === location.hash) ?? "live";
  document.body.dataset.view = view;
  for (const name of Object.keys(VIEWS)) byId(`${name}-view`).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${view}`);
  VIEWS[view]();
}

startBanner(); // first, so that a fault in another part cannot leave it behind
startSession();
startJobs();
startLive();
startUploads();
startDetails();
startSearch();
startTrends();
watch(({ link }) => (document.body.dataset.link = link));
addEventListener("hashchange", showView);
showView();
follow();
