// Dragging, confirmation and live updates. Every page also works without this file.
"use strict";

const POLL_MILLISECONDS = 3000;
const MIB = 2 ** 20;
const notice = document.getElementById("notice");
document.documentElement.classList.add("scripted");

function say(text, link) {
  notice.replaceChildren(text);
  if (link) notice.append(" ", Object.assign(document.createElement("a"), link));
  notice.hidden = !text;
}

// An entry's files may arrive one by one. A new M, T or P takes the place of the last.
function collect(zone) {
  const input = zone.querySelector("input");
  const kind = (file) => (input.multiple ? file.name[0].toUpperCase() : "");
  let held = [];

  function take(list) {
    const added = [...list].slice(0, input.multiple ? undefined : 1);
    held = [...held.filter((old) => !added.some((file) => kind(file) === kind(old))), ...added];
    const transfer = new DataTransfer();
    held.forEach((file) => transfer.items.add(file));
    input.files = transfer.files;
    zone.querySelector("output").value = held.map((file) => file.name).join(" · ");
  }

  input.addEventListener("change", () => take(input.files));
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    take(event.dataTransfer.files);
  });
}

document.querySelectorAll(".drop").forEach(collect);
// A file dropped beside its target must not replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

addEventListener("submit", (event) => {
  const { limit, confirm: question, busy } = event.target.dataset;
  const files = [...(event.target.elements.files?.files ?? [])];
  if (files.reduce((size, file) => size + file.size, 0) > Number(limit)) {
    say(`The upload is over the limit of ${limit / MIB} MiB. Check the files.`);
    return event.preventDefault();
  }
  if (question && !confirm(question)) return event.preventDefault();
  const button = event.target.querySelector("button");
  button.disabled = true;
  if (busy) button.textContent = busy;
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Parts marked data-live redraw themselves. A team's page only says that the phase has moved,
// since a redraw would drop the files that it holds.
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
const live = liveParts(document).length > 0;
const source = document.body.dataset.page === "organiser" ? "/organiser" : location.href;
let offline = false;

async function refresh() {
  const response = await fetch(live ? source : "/api/contest");
  if (response.status === 401) return say("You have been signed out.");
  if (!response.ok) throw new Error(response.statusText);
  if (offline) say("");
  offline = false;
  if (live) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of liveParts(page)) {
      const shown = document.getElementById(part.id);
      if (!shown.isEqualNode(part)) shown.replaceWith(part);
    }
  } else {
    const { stage, phase } = await response.json();
    if (stage === Number(document.body.dataset.stage)) return;
    say(`The phase is now “${phase}”.`, { href: "/team", textContent: "Continue" });
  }
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch {
    offline = true;
    say("The site is not answering. This page may be out of date.");
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

if (live || document.body.dataset.page === "team") setTimeout(poll, POLL_MILLISECONDS);
