"use strict";

// A search, its neighbours, and two patients side by side. Each search is a step of the browser's history.
const PAGE = 10;
const shown = {question: null, filters: {}, matches: [], points: [], opened: null};
/** What was last put into one of the two fields, until it is searched for. It outranks the search that is shown. */
let typed = null;
const FLAGS = ["negated", "uncertain", "family", "historical", "hypothetical", "allergy"];

function flagged(evidence) {
  const flags = FLAGS.filter(flag => evidence[flag]);
  return flags.length ? `${evidence.name} (${flags.join(", ")})` : evidence.name;
}

function searchPatient(patient) {
  search({patient, same_subject: byId("same-subject").checked});
}

function search(question) {
  typed = null;
  go("similar", {question, filters: valuesOf(byId("search-filters"))});
}

function searchAgain() {
  const question = typed ?? shown.question;
  if (question) question.patient ? searchPatient(question.patient) : search(question);
}

screens.similar = async (state, from) => {
  if (typed && from !== "similar") Object.assign(state, {question: typed, filters: valuesOf(byId("search-filters")), k: PAGE, opened: 0});
  typed = null;
  const {question, filters = {}, k = PAGE, opened = 0} = state;
  showMap("search");
  map?.showWhole();
  say("similar", "");
  Object.assign(shown, {question, filters, matches: [], points: [], opened: null});
  for (const route of ["similar", "compare", "place"]) running[route]?.abort();
  byId("patient").value = question?.patient ?? "";
  if (question?.patient) byId("same-subject").checked = question.same_subject;
  if (question?.text !== undefined) byId("text").value = question.text;
  fillIn(byId("search-filters"), filters);
  if (hasNotes) byId("narrow").textContent = Object.keys(filters).length ? "Narrowed" : "Narrow it";
  byId("matches").replaceChildren();
  byId("match-actions").hidden = true;
  clearPair();
  markMap();
  if (!question) return (byId("text") ?? byId("patient")).focus();
  say("pair", "");
  if (await listMatches(k)) openMatch(Math.min(opened, shown.matches.length - 1));
};

async function listMatches(k) {
  const results = await ask("similar", {...shown.question, ...shown.filters, k}, "neighbours", "Searching…");
  if (!results) return false;
  shown.matches = results.matches;
  latest.similar.k = k;
  const count = `The ${results.matches.length} nearest of ${number(results.candidates)}.`;
  const nobody = Object.keys(shown.filters).length ? "The filters leave nobody. Widen them under “Narrowed”." : "There is nobody else to compare with.";
  say("neighbours", [results.matches.length ? count : nobody, ...results.notices].join(" "));
  byId("matches").replaceChildren(...results.matches.map((match, own) => element("li", {}, element(
    "button", {onclick: () => openMatch(own, true), tabIndex: -1},
    element("span", {className: "number"}, `${match.rank}`),
    element("span", {}, element("b", {}, match.patient_id), " ", element("span", {className: "hint"}, facts(match))),
    element("span", {className: "number"}, match.score.toFixed(2)),
    element("span", {className: "hint"}, element("strong", {}, [
      ...match.lacks.map(part => `Lacks: ${part}. `), ...match.unknown.map(part => `Not stated: ${part}. `),
    ].join("")), match.reasons.map(flagged).join(" · ")),
  ))));
  byId("match-actions").hidden = !results.matches.length;
  byId("more").hidden = k >= Math.min(results.candidates, document.body.dataset.maxResults);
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

async function openMatch(own, reveal = false) {
  shown.opened = latest.similar.opened = own;
  matchButtons().forEach((button, n) => Object.assign(button, {ariaCurrent: n === own, tabIndex: n === own ? 0 : -1}));
  markMap();
  clearPair();
  const pair = await ask("compare", {...shown.question, match: shown.matches[own].patient_id}, "pair", "Reading the notes…");
  if (!pair) return;
  byId("pair-title").replaceChildren(...scoreInWords(shown.matches[own]));
  say("pair", pair.notice ?? "What adds most to it. ~ names the related term in your search. Struck text is negated.", pair.notice ? "" : "hint");
  byId("reasons").replaceChildren(...pair.reasons.map(reasonButton));
  showSide(byId("query-side"), pair.query, pair.reasons, false);
  showSide(byId("match-side"), pair.match, pair.reasons, true);
  byId("sides").hidden = false;
  goToMarks(0, 0, false);
  if (reveal) byId("pair").scrollIntoView({block: "nearest"});
}

/** A search by a few words ranks by more than the similarity of the vectors. */
function scoreInWords({score, similarity}) {
  const [whole, own] = [score, similarity].map(value => value.toFixed(2)), rest = whole - own;
  if (!rest) return [`Similarity ${own}`];
  return [`Score ${whole} `, element("span", {className: "hint"}, `= similarity ${own} ${rest < 0 ? "−" : "+"} ${Math.abs(rest).toFixed(2)} by which of your terms the patient has`)];
}

function reasonButton(reason, own) {
  let visits = 0;
  const same = reason.query.name === reason.name;
  const button = element(
    "button", {title: reason.sentence, onclick: () => goToMarks(own, visits++, true)},
    flagged(reason),
    !same && element("span", {className: "number"}, `~ ${reason.query.name}`),
    element("span", {className: "number"}, `+${reason.contribution.toFixed(3)}`),
  );
  button.dataset.colour = own;
  return button;
}

/** Scrolls both sides to a reason's place. Later visits go to its later places. */
function goToMarks(reason, visit, outline) {
  for (const notes of byId("sides").querySelectorAll(".notes")) {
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
  const piece = ({text, reasons: numbers, flags, denied}) => {
    if (!numbers) return text;
    const title = numbers.map(own => reasons[own].name).join(", ") + (flags.length ? ` (here: ${flags.join(", ")})` : "");
    const mark = element("mark", {className: denied ? "negated" : "", title}, text);
    Object.assign(mark.dataset, {colour: numbers[0], reasons: numbers.join(" ")});
    return mark;
  };
  const notes = side.notes.flatMap(({category, time, pieces}) => [
    (category || time || side.notes.length > 1) && element("h4", {}, [category ?? "Note", time].filter(Boolean).join(" · ")),
    element("p", {}, ...pieces.map(piece)),
  ]);
  const name = side.patient_id ?? "Your text";
  article.replaceChildren(
    element(
      "div", {},
      element(
        "div", {className: "row"},
        element("h3", {}, name, " ", element("span", {className: "hint"}, facts(side))),
        element(
          "div", {className: "actions"},
          hasNotes && side.patient_id && link("Read", () => go("patient", {patient: side.patient_id})),
          isMatch && link("Search from here", () => searchPatient(side.patient_id)),
        ),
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

byId("by-text")?.addEventListener("submit", event => {
  event.preventDefault();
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
byId("text")?.addEventListener("input", ({target}) => {
  typed = target.value.trim() ? {text: target.value.toWellFormed()} : null;
});
byId("patient").addEventListener("input", ({target}) => {
  typed = target.value.trim() ? {patient: target.value.trim(), same_subject: byId("same-subject").checked} : null;
});
byId("same-subject").addEventListener("change", () => (typed ?? shown.question)?.patient && searchAgain());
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
  if (!await listMatches(Math.min(2 * first, document.body.dataset.maxResults))) return;
  openMatch(first);
  matchButtons()[first].focus();
});
byId("search-filters")?.addEventListener("submit", event => event.preventDefault());
byId("search-filters")?.addEventListener("change", searchAgain);
byId("review-matches")?.addEventListener("click", () => {
  startReview("selection-review", {patients: shown.matches.map(match => match.patient_id)}, "similar");
});
offerDownloads("similar", () => [{...shown.question, ...shown.filters, k: shown.matches.length}, "similar patients"]);
