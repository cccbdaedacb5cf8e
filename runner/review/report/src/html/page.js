"use strict";
// Filtering only hides what is already on the page, so the page is whole without this script.
const form = document.getElementById("filters");
const targets = [...document.querySelectorAll(".target")].map((element) => ({
  element,
  unfolded: element.open,
  name: element.querySelector(".name").textContent.toLowerCase(),
  findings: [...element.querySelectorAll(".standing")],
}));
// Unfolding more than this at once makes the page slow to draw.
const MAX_UNFOLDED = 50;

function filter() {
  const chosen = new FormData(form);
  const severities = chosen.getAll("severity");
  const text = chosen.get("text").trim().toLowerCase();
  const allows = (name, value) => !chosen.get(name) || chosen.get(name) === value;
  let shown = 0;
  for (const { element, unfolded, name, findings } of targets) {
    const named = name.includes(text);
    for (const finding of findings) {
      finding.hidden =
        (severities.length > 0 && !severities.includes(finding.dataset.severity)) ||
        !(named || finding.textContent.toLowerCase().includes(text));
    }
    const byFinding = severities.length > 0 || !named;
    element.hidden =
      !allows("project", element.dataset.project) ||
      !allows("verdict", element.dataset.verdict) ||
      (byFinding && findings.every((finding) => finding.hidden));
    shown += element.hidden ? 0 : 1;
    element.open = unfolded || (byFinding && shown <= MAX_UNFOLDED);
  }
  form.elements.shown.value = shown < targets.length ? `${shown} of ${targets.length}` : "";
  document.getElementById("nothing").hidden = shown > 0;
}

form.addEventListener("input", filter);
form.addEventListener("change", (event) => event.target.name !== "text" && filter());
form.addEventListener("submit", (event) => event.preventDefault());
form.hidden = targets.length === 0;
