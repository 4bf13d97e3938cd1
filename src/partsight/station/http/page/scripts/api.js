// Requests to the station, and the token that they carry.

const KEY = "partsight-token";
let token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export const hasToken = () => token !== null;

/** Null forgets it. Unless it is `lasting`, it goes when the tab is closed. */
export function keepToken(given, lasting = false) {
  token = given;
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY);
  if (given !== null) (lasting ? localStorage : sessionStorage).setItem(KEY, given);
}

export class Refusal extends Error {
  /** The status is 0 where there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { query = {}, json, body, method, seconds = 20, as = "json", bearer = token } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const headers = bearer === null ? {} : { Authorization: `Bearer ${bearer}` };
  if (json) headers["Content-Type"] = "application/json";
  let answer;
  try {
    answer = await fetch(given.length ? `${path}?${new URLSearchParams(given)}` : path, {
      method,
      headers,
      body: json ? JSON.stringify(json) : body,
      cache: "no-store",
      signal: AbortSignal.timeout(1000 * seconds),
    });
    if (answer.ok) return await answer[as]();
  } catch {
    throw new Refusal("The station does not answer.", 0);
  }
  const { error } = await answer.json().catch(() => ({}));
  throw new Refusal(error ?? `The station answered with status ${answer.status}.`, answer.status);
}

/** Runs `work` when called, one run at a time and `pause` ms apart. Calls meanwhile earn one more run. */
export function paced(work, pause) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await sleep(pause);
      }
    } finally {
      running = false;
    }
  };
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
