// Names and reasons are users' text, so they only ever go into textContent.
const part = (id) => document.getElementById(id);
const action = document.body.dataset.action;
const WORDS = { pass: "PASS", fail: "FAIL", uninspected: "UNINSPECTED", found: "NO VERDICT", busy: "WAIT…" };
const PATIENCE_MS = 120000;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

async function ask(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const answer = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options, headers });
  part("login").hidden = answer.status !== 401;
  return answer.json();
}

function show(state, name, reasons = [], picture = null) {
  part("banner").className = state;
  part("verdict").textContent = WORDS[state];
  part("piece").textContent = name;
  part("reasons").replaceChildren(...reasons.map((reason) => element("li", reason)));
  part("picture").hidden = !picture;
  if (picture) part("picture").src = picture;
}

async function send(file) {
  // The last piece's verdict goes at once, so that it is never taken for this one's.
  show("busy", file.name);
  try {
    const query = new URLSearchParams({ name: file.name, picture: true });
    const result = await ask(`${action}?${query}`, { method: "POST", body: file });
    if (result.verdict) show(result.verdict, file.name, result.reasons, result.picture);
    else if (result.detections) show("found", file.name, [`Objects: ${result.detections.length}`], result.picture);
    else show("uninspected", file.name, [result.error]);
  } catch {
    show("uninspected", file.name, ["The photograph could not be sent, or the server did not answer."]);
  }
  await refresh();
}

async function refresh() {
  const tally = await ask("recent", { signal: AbortSignal.timeout(5000) }).catch(() => null);
  part("offline").hidden = tally !== null;
  if (!tally?.counts || action !== "inspect") return;
  const { pass, fail, uninspected } = tally.counts;
  part("yield").textContent = tally.yield === null ? "–" : `${Math.floor(10 * tally.yield) / 10}%`;
  part("counts").textContent = `${pass} passed, ${fail} failed, ${uninspected} uninspected`;
  part("recent").replaceChildren(
    ...tally.recent.map((piece) => {
      const row = element("li", "");
      const time = new Date(piece.inspected_at).toLocaleTimeString();
      row.title = piece.reasons.join("\n");
      row.append(element("b", piece.verdict, piece.verdict), element("span", piece.image), element("time", time));
      return row;
    }),
  );
}

let queue = Promise.resolve();
function take(files) {
  if (!files.length) show("uninspected", "", ["What was dropped is not a file."]);
  for (const file of [...files]) queue = queue.then(() => send(file));
}

part("file").addEventListener("change", ({ target }) => {
  take(target.files);
  target.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
});
part("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", part("token").value.replace(/[^!-~]/g, ""));
  refresh();
});
refresh();
setInterval(refresh, 2000);
