"use strict";

// Notes, ids and labels enter the page through `element` and textContent alone, so they stay text.
const PAGE = 10;
const MAX_RESULTS = 100;
const byId = id => document.getElementById(id);
const shown = {question: null, matches: [], points: [], opened: null};
const running = {};
let map = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) node.append(child);
  return node;
}

function say(area, text, kind = "") {
  Object.assign(byId(`${area}-status`), {textContent: text, className: `status ${kind}`});
}

/** The answer, or null if it failed or a newer request to the same route has replaced it. */
async function ask(route, question, area, waiting) {
  running[route]?.abort();
  const {signal} = running[route] = new AbortController();
  const body = new Blob([JSON.stringify(question)], {type: "application/json"});
  const limit = Number(document.body.dataset.maxBytes);
  say(area, waiting, waiting && "loading");
  try {
    if (body.size > limit) throw new Error(`The note is over the limit of ${limit.toLocaleString("en")} bytes.`);
    const response = await fetch(`api/${route}${location.search}`, {method: "POST", body, signal});
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.json();
    say(area, "");
    return answer;
  } catch (error) {
    const lost = "The explorer does not answer. Start `caue explore` again, and open its new address.";
    if (!signal.aborted) say(area, error instanceof TypeError ? lost : error.message, "error");
    return null;
  }
}

function facts({age, sex}) {
  return [typeof age === "number" && `age ${Math.floor(age)}`, sex].filter(Boolean).join(", ");
}

const FLAGS = ["negated", "uncertain", "family", "historical", "hypothetical", "allergy"];

function flagged(evidence) {
  const flags = FLAGS.filter(flag => evidence[flag]);
  return flags.length ? `${evidence.name} (${flags.join(", ")})` : evidence.name;
}

function searchPatient(patient) {
  byId("patient").value = patient;
  search({patient, same_subject: byId("same-subject").checked});
}

async function search(question) {
  Object.assign(shown, {question, matches: [], points: [], opened: null});
  for (const route of ["compare", "place"]) running[route]?.abort();
  byId("matches").replaceChildren();
  byId("more").hidden = true;
  clearPair();
  say("pair", "");
  markMap();
  if (await listMatches(PAGE)) openMatch(0);
}

async function listMatches(k) {
  const results = await ask("similar", {...shown.question, k}, "neighbours", "Searching…");
  if (!results) return false;
  shown.matches = results.matches;
  const count = `The ${results.matches.length} nearest of ${results.candidates.toLocaleString("en")}.`;
  say("neighbours", [results.matches.length ? count : "There is nobody else to compare with.", ...results.notices].join(" "));
  byId("matches").replaceChildren(...results.matches.map((match, number) => element("li", {}, element(
    "button", {onclick: () => openMatch(number, true), tabIndex: -1},
    element("span", {className: "number"}, `${match.rank}`),
    element("span", {}, element("b", {}, match.patient_id), " ", element("span", {className: "hint"}, facts(match))),
    element("span", {className: "number"}, match.score.toFixed(2)),
    element("span", {className: "hint"}, match.reasons.map(flagged).join(" · ")),
  ))));
  byId("more").hidden = k >= Math.min(results.candidates, MAX_RESULTS);
  placeMatches();
  return results.matches.length > 0;
}

async function placeMatches() {
  if (!map || !shown.matches.length) return;
  const points = await ask("place", {...shown.question, matches: shown.matches.map(match => match.patient_id)}, "map", "");
  if (points) {
    shown.points = points;
    markMap();
  }
}

function markMap() {
  map?.mark(shown.points, shown.matches.map(match => match.patient_id), shown.opened);
}

function matchButtons() {
  return [...byId("matches").querySelectorAll("button")];
}

function clearPair() {
  byId("pair-title").textContent = "Side by side";
  byId("reasons").replaceChildren();
  byId("sides").hidden = true;
}

async function openMatch(number, reveal = false) {
  shown.opened = number;
  matchButtons().forEach((button, n) => Object.assign(button, {ariaCurrent: n === number, tabIndex: n === number ? 0 : -1}));
  markMap();
  clearPair();
  const pair = await ask("compare", {...shown.question, match: shown.matches[number].patient_id}, "pair", "Reading the notes…");
  if (!pair) return;
  byId("pair-title").textContent = `Similarity ${pair.similarity.toFixed(2)}`;
  say("pair", pair.notice ?? "What adds most to it. ~ names the related term in your search. Struck text is negated.", pair.notice ? "" : "hint");
  byId("reasons").replaceChildren(...pair.reasons.map(reasonButton));
  showSide(byId("query-side"), pair.query, pair.reasons, false);
  showSide(byId("match-side"), pair.match, pair.reasons, true);
  byId("sides").hidden = false;
  goToMarks(0, 0, false);
  if (reveal) byId("pair").scrollIntoView({block: "nearest"});
}

function reasonButton(reason, number) {
  let visits = 0;
  const same = reason.query.name === reason.name;
  const button = element(
    "button", {title: reason.sentence, onclick: () => goToMarks(number, visits++, true)},
    flagged(reason),
    !same && element("span", {className: "number"}, `~ ${reason.query.name}`),
    element("span", {className: "number"}, `+${reason.contribution.toFixed(3)}`),
  );
  button.dataset.colour = number;
  return button;
}

/** Scrolls both sides to a reason's place. Later visits go to its later places. */
function goToMarks(reason, visit, outline) {
  for (const notes of document.querySelectorAll(".notes")) {
    notes.querySelector(".current")?.classList.remove("current");
    const marks = notes.querySelectorAll(`mark[data-reasons~="${reason}"]`);
    const mark = marks[visit % marks.length];
    if (!mark) continue;
    mark.classList.toggle("current", outline);
    const top = mark.offsetTop - notes.scrollTop;
    if (top < 0 || top > notes.clientHeight - 40) notes.scrollTop = mark.offsetTop - notes.clientHeight / 3;
  }
}

function showSide(article, side, reasons, isMatch) {
  const piece = ({text, reasons: numbers, flags}) => {
    if (!numbers) return text;
    const title = numbers.map(number => reasons[number].name).join(", ") + (flags.length ? ` (here: ${flags.join(", ")})` : "");
    const mark = element("mark", {className: flags.includes("negated") ? "negated" : "", title}, text);
    Object.assign(mark.dataset, {colour: numbers[0], reasons: numbers.join(" ")});
    return mark;
  };
  const notes = side.notes.flatMap(({category, time, pieces}) => [
    (category || time || side.notes.length > 1) && element("h4", {}, [category ?? "Note", time].filter(Boolean).join(" · ")),
    element("p", {}, ...pieces.map(piece)),
  ]);
  const name = side.patient_id ?? "Your text";
  const searchFromHere = () => {
    searchPatient(side.patient_id);
    byId("patient").focus();
  };
  article.replaceChildren(
    element(
      "div", {},
      element(
        "div", {className: "row"},
        element("h3", {}, name, " ", element("span", {className: "hint"}, facts(side))),
        isMatch && element("button", {onclick: searchFromHere}, "Search from here"),
      ),
      side.labels.length > 0 && element(
        "details", {className: "hint"},
        element("summary", {}, `Labels: ${side.labels.join("; ")}`),
        element("ul", {}, ...side.labels.map(label => element("li", {}, label))),
      ),
    ),
    element("div", {className: "notes", tabIndex: 0, role: "region", ariaLabel: `Notes of ${name}`},
            ...(notes.length ? notes : ["The notes are not at hand."])),
  );
}

function showLegend() {
  byId("legend").replaceChildren(...map.legend.map(({title, colour}) => {
    const item = element("li", {title}, title);
    item.style.setProperty("--colour", colour);
    return item;
  }));
}

async function loadMap() {
  // Plotly is megabytes of script, and the rest of the page works without it.
  const plotly = new Promise(onload => document.head.append(element("script", {src: `assets/plotly.js${location.search}`, onload})));
  const patients = await ask("map", {}, "map", "Laying out the map. You can search meanwhile.");
  if (!patients) return;
  await plotly;
  map = new PatientMap(byId("map"), patients, searchPatient, number => openMatch(number, true));
  byId("label").append(...patients.labels.map(({title, points}, value) => element("option", {value}, `${title}: ${points.length}`)));
  byId("colours").hidden = !patients.labels.length;
  showLegend();
  placeMatches();
}

byId("by-text")?.addEventListener("submit", event => {
  event.preventDefault();
  byId("patient").value = "";
  search({text: byId("text").value.toWellFormed()});
});
byId("text")?.addEventListener("keydown", event => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
byId("by-patient").addEventListener("submit", event => {
  event.preventDefault();
  searchPatient(byId("patient").value.trim());
});
byId("same-subject").addEventListener("change", () => {
  if (shown.question?.patient) searchPatient(shown.question.patient);
});
byId("matches").addEventListener("keydown", event => {
  const last = shown.matches.length - 1;
  const next = {ArrowDown: shown.opened + 1, ArrowUp: shown.opened - 1, Home: 0, End: last}[event.key];
  if (next === undefined) return;
  event.preventDefault();
  if (next < 0 || next > last) return;
  openMatch(next);
  matchButtons()[next].focus();
});
byId("more").addEventListener("click", async () => {
  const first = shown.matches.length;
  if (!await listMatches(first + PAGE)) return;
  openMatch(first);
  matchButtons()[first].focus();
});
byId("label").addEventListener("change", ({target}) => {
  map.colour(target.value === "" ? null : Number(target.value));
  showLegend();
});
loadMap();
