"use strict";

// What all screens share. Notes, ids and labels enter the page through `element` and textContent alone, so they stay text.
const byId = id => document.getElementById(id);
const hasNotes = "hasNotes" in document.body.dataset, hasVectors = "hasVectors" in document.body.dataset;
const number = value => value.toLocaleString("en");
const percent = share => `${Math.round(100 * share)}%`;
const patients = count => `${number(count)} patient${count === 1 ? "" : "s"}`;
const running = {};

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) node.append(child);
  return node;
}

/** An area is a status line, or the start of its id. */
function say(area, text, kind = "") {
  Object.assign(area instanceof Node ? area : byId(`${area}-status`), {textContent: text, className: `status ${kind}`});
}

/** The answer, or null if it failed or a newer request to the same route has replaced it. */
async function ask(route, question, area, waiting, read = response => response.json()) {
  running[route]?.abort();
  const {signal} = running[route] = new AbortController();
  const body = new Blob([JSON.stringify(question)], {type: "application/json"});
  const limit = Number(document.body.dataset.maxBytes);
  say(area, waiting, waiting && "loading");
  try {
    if (body.size > limit) throw new Error(`The text is over the limit of ${number(limit)} bytes.`);
    const response = await fetch(`api/${route}${location.search}`, {method: "POST", body, signal});
    if (!response.ok) throw new Error(await response.text());
    const answer = await read(response);
    say(area, "");
    return answer;
  } catch (error) {
    const lost = "The explorer does not answer. Start `caue explore` again, and open its new address.";
    if (!signal.aborted) say(area, error instanceof TypeError ? lost : error.message, "error");
    return null;
  }
}

/** Makes a list's download buttons work, with a status line of their own. `describe` gives the request, and the file's name. */
function offerDownloads(list, describe) {
  for (const button of document.querySelectorAll(`[data-download=${list}]`)) {
    button.addEventListener("click", async () => {
      const {ending} = button.dataset, [question, name] = describe(ending);
      const file = await ask(`${list}-file`, {...question, ending}, list, "Writing the file…", response => response.blob());
      if (!file) return;
      const href = URL.createObjectURL(file);
      element("a", {href, download: `${name}.${ending}`}).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }
}

/** A form's filled fields. */
function valuesOf(form) {
  return Object.fromEntries([...new FormData(form ?? undefined)].filter(([, value]) => value.trim()).map(([name, value]) => [name, value.toWellFormed()]));
}

function fillIn(form, values) {
  for (const field of form?.elements ?? []) if (field.name) field.value = values[field.name] ?? "";
  offerDay(form);
}

/** A form's values as a request has them: its choice of a time of judgement and its day are one field. */
function timed({at, day, ...others}) {
  return at ? {...others, at: at === "day" ? day : at} : others;
}

function timeFields(at = "last") {
  return {last: {}, first: {at}}[at] ?? {at: "day", day: at};
}

function offerDay(form) {
  if (form?.elements.day) form.elements.day.hidden = form.elements.at.value !== "day";
}

function isInView(node) {
  const {top, bottom} = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

function facts({age, aged, sex}) {
  return [typeof age === "number" && `age ${Math.floor(age)}${aged ? ` on ${aged}` : ""}`, sex].filter(Boolean).join(", ");
}

function link(text, onclick) {
  return element("button", {className: "link", onclick}, text);
}

function tableRow(...cells) {
  return element("tr", {}, ...cells.map((cell, column) => element(column ? "td" : "th", {}, cell)));
}

function groupItem({number: own, name, size, stability}, ...more) {
  const doubt = stability < 0.6 ? ", so do not rely on it" : "";
  return [`${own}. ${name}`, element("span", {className: "hint"}, `${patients(size)}; stability ${stability.toFixed(2)}${doubt}`), ...more];
}

// The browser's history holds only a key into `visits`, which lives and dies with this page.
const screens = {};
const visits = new Map();
const latest = {};
let visit = null;

/** Shows a screen as a new step of the history. A screen keeps what it needs to be shown again in its state. */
function go(screen, state = {...latest[screen]}) {
  const key = crypto.randomUUID();
  visits.set(key, {screen, state});
  history[visit ? "pushState" : "replaceState"](key, "");
  showVisit(key);
}

function showVisit(key) {
  const from = visit?.screen;
  visit = visits.get(key) ?? {screen: hasNotes ? "ask" : "similar", state: {}};
  latest[visit.screen] = visit.state;
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `${visit.screen}-screen`;
  for (const tab of document.querySelectorAll("[data-screen]")) tab.ariaCurrent = tab.dataset.screen === visit.screen ? "page" : null;
  if (visit.screen !== from && from !== "patient") scrollTo(0, 0);
  screens[visit.screen](visit.state, from);
}

for (const tab of document.querySelectorAll("[data-screen]")) tab.addEventListener("click", () => tab.ariaCurrent || go(tab.dataset.screen));
addEventListener("input", ({target}) => offerDay(target.form));

// A key presses the button that has it, if that is to be seen. A key that is held down, or typed into a field, does not.
addEventListener("keydown", event => {
  const isPlain = !event.repeat && !event.altKey && (event.key === "z" || !(event.ctrlKey || event.metaKey));
  if (!isPlain || event.target.matches("input, select, textarea")) return;
  [...document.querySelectorAll("[data-key]")].find(button => button.dataset.key === event.key.toLowerCase() && button.checkVisibility())?.click();
});
addEventListener("popstate", ({state}) => showVisit(state));
addEventListener("DOMContentLoaded", () => go(hasNotes ? "ask" : "similar"));
