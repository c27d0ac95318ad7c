"use strict";

// A protocol: how each line was read, and the patients by criteria. The form owns the lines, and the server the verdicts.
(() => {
  const STANDINGS = ["eligible", "possible", "ruled out"];
  const form = byId("protocol-form"), grid = byId("grid"), which = byId("screened-which");
  /** `counted` is the protocol that the grid shows, with its counts. `earlier` is the last review that had verdicts. */
  let lines = [], counted = null, review = null, earlier = null, listed = [], place = null, isBusy = false, isCorrected = false;

  async function read(text) {
    const found = await ask("protocol-lines", {text: text.toWellFormed()}, "lines", "Reading the protocol…");
    if (!found) return;
    [lines, isCorrected] = [found, false];
    earlier = review = null;
    byId("lines").replaceChildren(...lines.map(lineItem));
    byId("pasting").open = form.hidden = false;
    form.elements["where 1"].focus();
    await count();
  }

  function lineItem({number: own, kind, text, where, unknown_if: unknownIf, unread}) {
    const field = (name, title, value, placeholder = "") => element(
      "label", {className: "line-field"}, element("span", {className: "hint"}, title),
      element("textarea", {name: `${name} ${own}`, ariaLabel: `Criterion ${own}: ${title}`, rows: 1, value: value ?? "", placeholder, spellcheck: false}),
    );
    const doubt = Object.assign(field("unknown_if", "unknown if", unknownIf), {hidden: !unknownIf});
    return element(
      "li", {className: kind},
      element("div", {}, element("b", {}, `${own}. `), element("span", {className: "badge"}, kind), " ", text),
      field("where", "met if", where, unread ? `Left for you: ${unread}` : "Left for you"), doubt,
      element("p", {className: "status", role: "status"}), element("p", {className: "hint costs"}),
    );
  }

  function corrected() {
    const values = valuesOf(form), {at} = timed(values);
    return {at, lines: lines.map(line => ({...line, where: values[`where ${line.number}`], unknown_if: values[`unknown_if ${line.number}`]}))};
  }

  /** While a line is being changed, what was counted answers another protocol, so it can be neither judged nor taken away. */
  function forget() {
    counted = null;
    for (const route of ["protocol", "protocol-patients"]) running[route]?.abort();
    for (const id of ["protocol-actions", "protocol-carry", "screened"]) byId(id).hidden = true;
    byId("standings").textContent = "Patients";
    for (const costs of form.querySelectorAll(".costs")) costs.textContent = "";
    say("protocol", "");
    say("screening", "Press Enter to count.");
  }

  async function count() {
    forget();
    if (form.elements.at?.value === "day" && !form.elements.day.value) return say("screening", "Choose the day.");
    const protocol = corrected(), answer = await ask("protocol", protocol, "screening", "Screening…");
    if (!answer) return;
    [...byId("lines").children].forEach((item, own) => {
      const mistake = answer.mistakes[own + 1], {rules_out: out, alone, unknown, where} = answer.criteria?.[own] ?? {};
      say(item.querySelector(".status"), mistake ?? "", mistake ? "error" : "");
      if (where) item.querySelector(".costs").textContent = `Rules out ${number(out)}, and ${number(alone)} alone. Unknown for ${number(unknown)}.`;
    });
    if (!answer.criteria) return say("screening", `Criterion ${Object.keys(answer.mistakes).find(own => answer.mistakes[own])} has a mistake.`, "error");
    counted = {protocol, ...answer};
    showCounts();
    showReview(answer.review);
    await list();
  }

  function showCounts() {
    const {patients: counts, criteria, where} = counted, choice = which.value;
    byId("standings").textContent = STANDINGS.map(standing => `${number(counts[standing])} ${standing}`).join(", ");
    which.replaceChildren(
      element("option", {value: "{}"}, "all, the likeliest first"),
      ...STANDINGS.map(standing => element("option", {value: JSON.stringify({standing})}, `the ${standing}`)),
      ...criteria.filter(own => own.unknown).map(own => element("option", {value: JSON.stringify({unknown_for: own.number})}, `those unknown for criterion ${own.number}`)),
    );
    which.selectedIndex = Math.max([...which.options].findIndex(option => option.value === choice), 0);
    grid.tHead.replaceChildren(element("tr", {}, element("th", {}, "Patient and verdict"), ...criteria.map(({number: own, kind, text}) => element(
      "th", {title: `${kind}: ${text}`, className: kind}, element("div", {}, element("b", {}, `${own}. `), kind === "exclusion" && "Not: ", text),
    ))));
    byId("protocol-actions").hidden = byId("screened").hidden = false;
    byId("protocol-review").disabled = byId("protocol-table").disabled = !where;
  }

  function showReview(own) {
    review = own && {...own, verdicts: new Map(own.judged)};
    if (review?.judged.length) earlier = {study: review.study, where: counted.where};
    else if (earlier?.where === counted.where) earlier = null;
    byId("protocol-carry").hidden = !earlier || !counted.where || Boolean(review?.judged.length);
    byId("protocol-carry").querySelector("code").textContent = earlier?.where;
    byId("protocol-cohort").textContent = review?.cohort ?? counted.unreviewable ?? "";
    byId("cell-undo").disabled = !review?.undoable;
    showVerdicts();
  }

  function showVerdicts() {
    [...grid.tBodies[0].rows].forEach((row, own) => {
      const verdict = review?.verdicts.get(listed[own].patient_id) ?? "";
      Object.assign(row.querySelector("b"), {textContent: verdict, className: verdict});
    });
    const verdict = place && review?.verdicts.get(listed[place.row].patient_id);
    for (const button of byId("cell-verdicts").querySelectorAll("[data-verdict]")) {
      Object.assign(button, {disabled: !counted.where, ariaPressed: verdict === button.dataset.verdict});
    }
  }

  async function list(isMore = false) {
    if (!isMore) {
      [listed, place] = [[], null];
      grid.tBodies[0].replaceChildren();
      byId("cell").hidden = byId("more-screened").hidden = true;
    }
    const page = await ask("protocol-patients", {...counted.protocol, ...JSON.parse(which.value), offset: listed.length}, "screening", "Reading the notes…");
    if (!page) return;
    const unread = counted.criteria.filter(own => !own.where).length;
    say("screening", [!page.total && "Nobody is in this list.", unread && `${unread} of the criteria ${unread === 1 ? "is" : "are"} left for you.`, ...counted.notices].filter(Boolean).join(" "));
    for (const patient of page.patients) grid.tBodies[0].append(patientRow(patient, listed.push(patient) - 1));
    byId("more-screened").hidden = listed.length >= page.total;
    if (!place && listed.length) cellAt({row: 0, column: 0}).tabIndex = 0;
    showVerdicts();
  }

  function patientRow(patient, row) {
    const cells = patient.answers.map((answer, column) => {
      const {kind, number: own} = counted.criteria[column];
      const bearing = {unread: "spare", unknown: "unknown"}[answer] ?? ((answer === "met") === (kind === "inclusion") ? "holds" : "fails");
      const properties = {className: bearing, tabIndex: -1, ariaLabel: `${kind} ${own}: ${answer}`, onfocus: () => showCell({row, column})};
      return element("td", properties, bearing === "spare" ? "·" : BEARINGS[bearing]);
    });
    return element("tr", {}, element("th", {}, patient.patient_id, " ", element("span", {className: "hint"}, patient.standing), " ", element("b")), ...cells);
  }

  const cellAt = ({row, column}) => grid.tBodies[0].rows[row]?.cells[column + 1];

  function showCell(own) {
    for (const cell of grid.querySelectorAll("[tabindex='0']")) Object.assign(cell, {tabIndex: -1, ariaSelected: null});
    Object.assign(cellAt(place = own), {tabIndex: 0, ariaSelected: true});
    const patient = listed[own.row], {number: criterion, kind, text} = counted.criteria[own.column];
    const grounds = patient.sentences[own.column]?.split(" | ") ?? ["This criterion is left for you."];
    byId("cell-grounds").replaceChildren(
      patientHeading(patient),
      element("p", {}, element("b", {}, `${criterion}. `), `${text} `, element("span", {className: "badge"}, `${kind}: ${patient.answers[own.column]}`)),
      ...grounds.map(sentence => element("blockquote", {}, sentence)),
    );
    byId("cell").hidden = false;
    say("cell", "");
    showVerdicts();
    cellAt(own).scrollIntoView({block: "nearest", inline: "nearest"});
  }

  async function move(rows, columns) {
    const next = {row: place.row + rows, column: Math.max(place.column + columns, 0)};
    if (next.row === listed.length && !byId("more-screened").hidden) await list(true);
    cellAt(next)?.focus();
  }

  /** Returns whether the review changed as it was asked to. */
  async function change(route, question) {
    const shown = counted;
    if (isBusy) return false;
    isBusy = true;
    const answer = await ask(route, question, place ? "cell" : "protocol", "");
    isBusy = false;
    if (!answer || counted !== shown) return false;
    showReview(answer);
    if (answer.conflict) say("cell", answer.conflict, "error");
    return !answer.conflict;
  }

  /** A key that is pressed while the patient is scrolled away brings it back, and judges nobody. */
  async function judge(verdict) {
    if (!isInView(byId("cell-grounds"))) return cellAt(place).scrollIntoView({block: "center"});
    const judged = place, patient = listed[judged.row].patient_id;
    const isSaved = await change("protocol-verdict", {...counted.protocol, patient, verdict, before: review?.verdicts.get(patient)});
    if (isSaved && place === judged) await move(1, 0);
  }

  async function undo() {
    const patient = review.undoable;
    if (await change("undo", {study: review.study, patient})) cellAt({...place, row: listed.findIndex(own => own.patient_id === patient)})?.focus();
  }

  async function offerSaved() {
    const saved = await ask("protocols", {}, "lines", "") ?? [];
    byId("protocols").replaceChildren(...saved.map(({title, text, at}) => element("li", {}, link(`Go on with ${title}`, () => {
      byId("protocol-text").value = text;
      fillIn(form, timeFields(at));
      read(text);
    }))));
  }

  /** Back from reading a patient the grid stays as it was. Anywhere else, verdicts may have been given meanwhile. */
  screens.protocol = (_, from) => {
    offerSaved();
    if (!lines.length) byId("protocol-text").focus();
    else if (from === "patient" && counted && place) cellAt(place).focus();
    else count();
  };

  byId("paste-form").addEventListener("submit", event => {
    event.preventDefault();
    read(byId("protocol-text").value);
  });
  form.addEventListener("submit", event => event.preventDefault());
  form.addEventListener("input", ({target}) => {
    isCorrected ||= target.matches("textarea");
    forget();
  });
  // Until it has a review, a corrected protocol lives only in this page.
  addEventListener("beforeunload", event => isCorrected && !(counted && review) && event.preventDefault());
  form.addEventListener("change", () => counted || count());
  form.addEventListener("keydown", event => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("textarea")) return;
    event.preventDefault();
    count();
  });
  grid.addEventListener("keydown", event => {
    const steps = {ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1]}[event.key];
    if (!steps || event.altKey) return;
    event.preventDefault();
    move(...steps);
  });
  for (const button of byId("cell-verdicts").querySelectorAll("[data-verdict]")) button.addEventListener("click", () => judge(button.dataset.verdict));
  which.addEventListener("change", () => list());
  byId("more-screened").addEventListener("click", () => list(true));
  byId("cell-undo").addEventListener("click", undo);
  byId("cell-read").addEventListener("click", () => go("patient", {patient: listed[place.row].patient_id, asked: counted.where && {where: counted.where}}));
  byId("protocol-carry").querySelector("button").addEventListener("click", () => change("protocol-review", {...counted.protocol, verdicts_of: earlier.study}));
  byId("protocol-review").addEventListener("click", () => startReview("protocol-review", counted.protocol, "protocol"));
  byId("protocol-table").addEventListener("click", () => showTables({asked: {where: counted.where}}));
  offerDownloads("protocol", ending => [counted.protocol, ending === "txt" ? "criteria" : "screening"]);
})();
