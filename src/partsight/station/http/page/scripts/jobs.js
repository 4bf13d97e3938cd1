// The current job, changing it, and the lists of jobs to filter by.

import { request } from "./api.js";
import { byId, confirmed, element, setText } from "./dom.js";
import { state, watch } from "./feed.js";

const title = (job) => `${job.number} · ${job.name}`;

async function change() {
  const { job, jobs } = state.live;
  const choices = jobs.map((each) => {
    const radio = element("input", { type: "radio", name: "job", value: each.number });
    radio.checked = each.number === job.number;
    return element("label", { class: "check" }, radio, title(each));
  });
  const note = element("p", {}, "A PLC's trigger, or a request, that names a job is still judged by that one.");
  if (!(await confirmed("Judge the next pieces as", "Change job", ...choices, note))) return;
  const json = { job: Number(byId("choices").querySelector(":checked").value) };
  try {
    await request("job", { method: "PUT", json });
  } catch (error) {
    if (await confirmed(`The job was not changed. ${error.message}`, "Try again") && state.live) change();
  }
}

export function startJobs() {
  let listed;
  byId("job").addEventListener("click", change);
  watch(({ live }) => {
    byId("job").hidden = !live;
    if (!live) return;
    setText(byId("job"), `Job ${title(live.job)}`);
    byId("job").disabled = live.jobs.length < 2;
    if (listed === JSON.stringify(live.jobs)) return;
    listed = JSON.stringify(live.jobs);
    document.body.classList.toggle("no-rules", !live.jobs.some((job) => job.rules));
    for (const select of document.querySelectorAll("select.jobs")) {
      const option = (job) => new Option(title(job), job.number, false, String(job.number) === select.value);
      select.replaceChildren(new Option("All", ""), ...live.jobs.map(option));
    }
  });
}
