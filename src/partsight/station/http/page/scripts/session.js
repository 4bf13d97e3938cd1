// Signing in and out.

import { hasToken, keepToken, request } from "./api.js";
import { byId, confirmed } from "./dom.js";
import { watch } from "./feed.js";

const WRONG = "That is not this station's token.";

async function signIn(event) {
  event.preventDefault();
  const token = byId("token").value.trim();
  try {
    if (!/^[!-~]+$/.test(token)) throw new Error(WRONG); // which no header could carry
    await request("live", { bearer: token, seconds: 5 });
  } catch (error) {
    byId("login-error").textContent = error.status === 401 ? WRONG : error.message;
    return byId("token").select();
  }
  keepToken(token, byId("remember").checked);
  location.reload();
}

async function signOut() {
  if (!(await confirmed("This screen will stop showing the line.", "Sign out"))) return;
  keepToken(null);
  location.reload(); // which drops every picture and record that the page holds
}

export function startSession() {
  byId("login").addEventListener("submit", signIn);
  byId("sign-out").addEventListener("click", signOut);
  byId("sign-out").hidden = !hasToken();
  watch(({ link }) => {
    const form = byId("login");
    if (link === "open") form.hidden = true;
    if (link === "locked" && form.hidden) {
      form.hidden = false;
      byId("token").focus();
    }
    document.body.classList.toggle("locked", !form.hidden);
  });
}
