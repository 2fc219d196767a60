// Every page works without this file. It counts a selection and keeps a replay's progress fresh.
"use strict";

const scope = document.getElementById("scope");
if (scope) {
  const page = document.getElementById("pick-page");
  const boxes = [...document.getElementsByName("pick")];
  const recount = () => {
    const picked = boxes.filter((box) => box.checked).length;
    scope.textContent = picked ? `${picked} selected` : scope.dataset.all;
    page.checked = picked === boxes.length;
    page.indeterminate = picked > 0 && picked < boxes.length;
  };
  page.hidden = false;
  page.addEventListener("change", () => boxes.forEach((box) => (box.checked = page.checked)));
  page.form.addEventListener("change", recount);
  addEventListener("pageshow", recount);
}

// Only the figures are replaced, so that the stop button keeps the focus.
const live = document.getElementById("live");
async function refresh() {
  try {
    const reply = await fetch(location.href);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
    if (!fresh) return location.reload();
    if (fresh.innerHTML !== live.innerHTML) live.replaceChildren(...fresh.childNodes);
  } catch {
    live.textContent = "The agent is not answering. Trying again…";
  }
  setTimeout(refresh, 500);
}
if (live) setTimeout(refresh, 200);
