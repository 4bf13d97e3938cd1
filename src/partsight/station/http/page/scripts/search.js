// The history view: a search, and its results a page at a time.

import { request } from "./api.js";
import { openDetails } from "./details.js";
import { byId, element } from "./dom.js";
import { MARKS, counted } from "./format.js";
import { pieceRow } from "./lists.js";

const PAGE = 50;

const form = byId("search");
const results = byId("results");
const status = byId("search-status");
let found = [];
let asked = 0;

function filters() {
  const query = Object.fromEntries(new FormData(form));
  for (const end of ["since", "until"]) query[end] &&= new Date(query[end]).toISOString();
  return query;
}

export async function search({ older = false } = {}) {
  const turn = ++asked;
  const query = { ...filters(), limit: PAGE, before: older ? found.at(-1).piece : null };
  let page = [];
  let error;
  try {
    page = await request("pieces", { query });
  } catch (refusal) {
    error = refusal.message;
  }
  if (turn !== asked) return; // a later search has overtaken it
  if (!older) {
    found = [];
    results.replaceChildren();
  }
  found.push(...page);
  results.append(...page.map((piece) => pieceRow(piece, () => openDetails(piece, found), { detailed: true })));
  const more = page.length === PAGE;
  byId("older").hidden = !more && !(older && error);
  report(error, found.length ? `${more ? "The newest " : ""}${counted(found.length, "piece")}` : "No piece matches.");
}

function report(error, text) {
  status.textContent = error ?? text;
  status.classList.toggle("error", Boolean(error));
}

async function save() {
  byId("export").disabled = true;
  try {
    const href = URL.createObjectURL(await request("pieces.csv", { query: filters(), as: "blob", seconds: 900 }));
    element("a", { href, download: "pieces.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    report(error.message);
  }
  byId("export").disabled = false;
}

export function startSearch() {
  let typing;
  form.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(search, 200);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(typing);
    search();
  });
  byId("older").addEventListener("click", () => search({ older: true }));
  byId("export").addEventListener("click", save);
  document.addEventListener("marked", ({ detail: piece }) => {
    const cell = results.querySelector(`[data-piece="${piece.piece}"] .mark`);
    if (cell) cell.textContent = MARKS[piece.mark] ?? "";
  });
}
