"use strict";

// Criteria, with suggestions and counts as one types, and the patients who meet them.
(() => {
  const KINDS_SHOWN = 8;
  const form = byId("criteria-form"), where = byId("where"), suggestions = byId("suggestions");
  let counted = null, listing = null, waiting = null, chosen = -1;

  /** The words before the caret that are not yet a finished term, and where they start. */
  function typedTerm() {
    const before = where.value.slice(0, where.selectionStart);
    const inQuotes = before.split('"').length % 2 === 0;
    const typed = inQuotes ? before.slice(before.lastIndexOf('"')) : before.split(/["(),[\]]|(?<![\w-])(?:and|or|not|except)\s/i).at(-1).trimStart();
    const start = before.length - typed.length;
    const isQualifier = /\[[^\]]*$/.test(before) && !/except\s+$/i.test(before.slice(0, start));
    return isQualifier || /["\])]\s*$/.test(before.slice(0, start)) ? {text: ""} : {text: typed.replace('"', ""), start, inQuotes};
  }

  function showSuggestions(found) {
    chosen = -1;
    suggestions.replaceChildren(...found.map(({term, title, patients: count}, own) => element(
      "li", {id: `suggestion-${own}`, role: "option", onmousedown: event => { event.preventDefault(); accept(term); }},
      title, element("span", {className: "number"}, number(count)),
    )));
    suggestions.hidden = !found.length;
    where.ariaExpanded = found.length > 0;
    where.removeAttribute("aria-activedescendant");
  }

  function closeSuggestions() {
    running.suggest?.abort();
    showSuggestions([]);
  }

  async function suggest() {
    const {text} = typedTerm();
    if (text.trim().length < 2 || text.length > 100) return closeSuggestions();
    showSuggestions(await ask("suggest", {start: text.toWellFormed()}, "suggestions", "") ?? []);
  }

  function accept(term) {
    const {start, inQuotes} = typedTerm();
    const rest = where.value.slice(where.selectionStart).match(inQuotes ? /^(?:[\w -]*")?/ : /^[\w-]*/)[0];
    const needsQuotes = /[^\w :./'-]|\b(and|or|not)\b/i.test(term);
    where.setRangeText(`${needsQuotes ? `"${term}"` : term} `, start, where.selectionStart + rest.length, "end");
    closeSuggestions();
    count(false);
  }

  /** While one types, unfinished criteria are no mistake yet, so they are reported in grey. */
  async function count(isFinal) {
    clearTimeout(waiting);
    const values = valuesOf(form), asked = timed(values);
    Object.assign(latest.ask, {asked: values});
    for (const route of ["count", "listed"]) running[route]?.abort();
    for (const id of ["list-actions", "list-review", "carry", "removed-by", "more-listed"]) byId(id).hidden = true;
    say("listed", "");
    byId("ask-screen").classList.add("stale");
    if (!asked.where) return say("count", "");
    if (values.at === "day" && !values.day) return say("count", "Choose the day.");
    const answer = await ask("count", asked, "count", isFinal ? "Counting…" : "");
    if (!answer) return isFinal || byId("count-status").classList.replace("error", "unfinished");
    byId("ask-screen").classList.remove("stale");
    byId("counts").hidden = false;
    counted = {values, asked, ...answer, left: answer.steps.at(-1).left};
    say("count", answer.notices.join(" "));
    showCounts(answer);
    await showList(null);
  }

  /** Those who are left, or those whom a step removes. Only the first are a cohort, to review or to take away. */
  async function showList(step) {
    const {steps, left, review} = counted, isCohort = step === null;
    listing = {removed_by: step, size: isCohort ? left : removedBy(step)};
    running.listed?.abort();
    byId("listed").replaceChildren();
    byId("list-title").textContent = patients(listing.size) + (isCohort ? "" : " removed");
    byId("list-actions").hidden = !isCohort || !left;
    byId("removed-by").hidden = isCohort;
    byId("removed-by").querySelector("code").textContent = steps[step]?.written;
    byId("more-listed").hidden = true;
    showReview(review, isCohort);
    if (!listing.size) return say("list", "Nobody is left. The steps show which criterion loses them.");
    await listMore();
  }

  function removedBy(step) {
    return (counted.steps[step - 1]?.left ?? counted.patients) - counted.steps[step].left;
  }

  /** Verdicts go to other criteria only by their own button, which names the criteria that they answer. */
  function showReview(review, isCohort) {
    const {refined} = latest.ask;
    byId("start-review").textContent = review ? "Go on with the review" : "Review them";
    Object.assign(byId("list-review"), {hidden: !review || !isCohort, textContent: review && `These criteria are under review. ${review.cohort}`});
    byId("carry").hidden = !refined || !isCohort || !counted.left || Boolean(review?.has_verdicts);
    byId("carry-from").textContent = refined?.criteria;
  }

  async function review(verdicts_of) {
    const state = latest.ask;
    if (await startReview("start", {asked: counted.asked, verdicts_of}, "listed")) delete state.refined;
  }

  function removedCell(step) {
    const {unknown, written} = counted.steps[step], count = removedBy(step);
    if (!count) return "0";
    const button = link(number(count), () => {
      showList(step);
      byId("show-left").focus();
    });
    button.title = `Show those whom ${written} removes`;
    return element("span", {}, button, unknown && element("div", {className: "hint"}, `${number(unknown)} unknown`));
  }

  function showCounts({terms, steps, histograms, patients: all}) {
    const rows = steps.map(({written, alone, left}, own) => [(own ? "and " : "") + written, number(alone), removedCell(own), left]);
    byId("histograms").replaceChildren(...histograms.map(histogram));
    byId("steps").tBodies[0].replaceChildren(...[["All patients", "", "", all], ...rows].map(([title, alone, removed, left]) => {
      const row = tableRow(title, alone, removed, number(left));
      row.style.setProperty("--share", percent(left / all));
      return row;
    }));
    byId("meanings").replaceChildren(...terms.flatMap(({written, meaning, kinds}) => {
      const listed = kinds.map(([name, count]) => `${name} ${number(count)}`);
      const more = link(`and ${listed.length - KINDS_SHOWN} more`, () => more.replaceWith(listed.slice(KINDS_SHOWN).join(" · ")));
      const found = listed.slice(0, KINDS_SHOWN).join(" · ") + (listed.length > KINDS_SHOWN ? " · " : "");
      return [element("dt", {}, written), element("dd", {}, meaning, element("div", {className: "hint"}, found, listed.length > KINDS_SHOWN && more))];
    }));
  }

  async function listMore() {
    const list = byId("listed");
    const found = await ask("listed", {...counted.asked, removed_by: listing.removed_by, offset: list.children.length}, "list", "Reading the notes…");
    if (!found) return;
    list.append(...found.map(patient => element(
      "li", {}, patientHeading(patient, patient.verdict && element("span", {className: "badge"}, `Verdict: ${patient.verdict}`), link("Read", () => go("patient", {patient: patient.patient_id, asked: counted.asked}))),
      evidenceList(patient.evidence),
    )));
    byId("more-listed").hidden = list.children.length >= listing.size;
  }

  /** Enter makes the question a step of the history, so that the browser's button leads back to it. */
  function submit() {
    closeSuggestions();
    const {submitted, refined} = latest.ask, asked = valuesOf(form);
    if (submitted && JSON.stringify(submitted) !== JSON.stringify(asked)) {
      latest.ask.asked = submitted;
      go("ask", {asked, submitted: asked, refined});
    } else {
      latest.ask.submitted = asked;
      count(true);
    }
  }

  /** Back from reading a patient the list stays as it was. Anywhere else, verdicts may have been given meanwhile. */
  screens.ask = ({asked = {}}, from) => {
    fillIn(form, asked);
    const isShown = JSON.stringify(asked) === JSON.stringify(counted?.values) && !byId("ask-screen").matches(".stale");
    if (!isShown || from !== "patient") count(true);
    where.focus({preventScroll: from === "patient"});
  };

  form.addEventListener("input", ({target}) => {
    if (target === where) suggest();
    clearTimeout(waiting);
    waiting = setTimeout(() => count(target !== where), 300);
  });
  form.addEventListener("submit", event => event.preventDefault());
  where.addEventListener("blur", closeSuggestions);
  where.addEventListener("keydown", event => {
    const options = [...suggestions.children], step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (event.isComposing) return;
    if (step && options.length) {
      chosen = ((chosen < 0 && step < 0 ? 0 : chosen) + step + options.length) % options.length;
      options.forEach((option, own) => { option.ariaSelected = own === chosen; });
      where.setAttribute("aria-activedescendant", options[chosen].id);
    } else if (event.key === "Enter" && chosen >= 0) options[chosen].dispatchEvent(new MouseEvent("mousedown"));
    else if (event.key === "Enter") submit();
    else if (event.key === "Escape") closeSuggestions();
    else return;
    event.preventDefault();
  });
  byId("more-listed").addEventListener("click", listMore);
  byId("start-review").addEventListener("click", () => review(null));
  byId("carry-verdicts").addEventListener("click", () => review(latest.ask.refined.study));
  byId("show-left").addEventListener("click", () => showList(null));
  byId("listed-table").addEventListener("click", () => showTables({asked: counted.asked}));
  offerDownloads("listed", () => [counted.asked, "cohort"]);
})();
