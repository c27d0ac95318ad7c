"use strict";

// One patient at a time. The server owns the review: it saves each verdict, and answers with all that is shown here.
async function startReview(route, chosen, area) {
  const started = await ask(route, chosen, area, "Starting the review…");
  if (started && visit.screen !== "review") go("review", {study: started.study});
  return started;
}

(() => {
  const JUDGED_SHOWN = 200;
  let shown = null, isBusy = false;

  async function request(route, question, waiting = "") {
    isBusy = true;
    const progress = await ask(route, question, "review", waiting);
    isBusy = false;
    if (progress && progress.study === latest.review.study) show(progress);
  }

  function show(progress) {
    const {study, criteria, listed, waiting, cohort, judged, undoable, conflict, patient} = shown = progress;
    byId("progress").hidden = byId("verdicts").hidden = false;
    byId("study-criteria").textContent = criteria ?? "A selection of patients";
    byId("change-criteria").hidden = !criteria;
    Object.assign(byId("progress-bar"), {max: listed, value: listed - waiting});
    byId("progress-text").textContent = `${number(listed - waiting)} of ${number(listed)} reviewed. ${cohort}${waiting ? " The listed count until they are read." : ""}`;
    byId("precision").textContent = progress.precision;
    byId("study-file").title = progress.file;
    byId("judged").replaceChildren(...judged.slice(0, JUDGED_SHOWN).map(([id, verdict]) => element(
      "li", {className: verdict}, link(id, () => request("study", {study, patient: id})), element("span", {}, verdict),
    )));
    Object.assign(byId("undo"), {disabled: !undoable, title: undoable ? `Take back the last verdict, on ${undoable}` : ""});
    if (conflict) say("review", conflict, "error");
    for (const button of byId("verdicts").querySelectorAll("[data-verdict]")) {
      Object.assign(button, {disabled: !patient, ariaPressed: patient?.verdict === button.dataset.verdict});
    }
    showPatient(progress);
    reveal();
  }

  function showPatient({patient, waiting, criteria}) {
    byId("case-record").replaceChildren();
    if (!patient) return byId("case-evidence").replaceChildren(element("p", {}, "Everyone has a verdict."));
    const done = waiting ? "" : "All who were listed are reviewed. ";
    const beyond = `${done}This one ${criteria ? "does not meet the criteria" : "was not selected"}, but is like those whom you accepted. Stop when these go wrong.`;
    const again = "This one was accepted for other criteria, and does not meet these. Read it again.";
    byId("case-evidence").replaceChildren(
      patientHeading(patient), ...patient.meets ? [] : [element("p", {className: "notice"}, patient.again ? again : beyond)], evidenceList(patient.evidence),
    );
    showRecord(byId("whole").ariaPressed === "true");
  }

  /** However far the last patient was scrolled, the next one starts at its heading. */
  function reveal() {
    byId("case").scrollTop = 0;
    if (byId("case").getBoundingClientRect().top < 0) byId("case").scrollIntoView();
    byId("case").focus({preventScroll: true});
  }

  /** Without criteria there is no evidence but the notes. The record is laid out only once it is wanted. */
  function showRecord(isWanted) {
    const record = byId("case-record");
    byId("whole").ariaPressed = isWanted;
    byId("whole").hidden = !shown.criteria;
    record.hidden = !isWanted && Boolean(shown.criteria);
    if (!record.hidden && !record.firstChild && shown.patient) showRecordIn(record, shown.patient, {study: shown.study});
  }

  function toggleRecord() {
    showRecord(byId("whole").ariaPressed !== "true");
    if (!byId("case-record").hidden) byId("case-record").querySelector(".notes")?.focus();
    else reveal();
  }

  /** A key that is pressed while the patient is scrolled away brings it back, and judges nobody. */
  function judge(verdict) {
    if (![byId("case-evidence"), byId("case-record")].some(isInView)) return reveal();
    request("verdict", {study: shown.study, patient: shown.patient.patient_id, verdict, before: shown.patient.verdict});
  }

  /** As Ask's form has them: the time of judgement is a field of its own. */
  function withTime(criteria) {
    const [, where, at] = criteria.match(/^(.*?)(?: at (first|\d{4}-\d\d-\d\d))?$/s);
    return byId("criteria-form").elements.at ? {where, ...timeFields(at)} : {where: criteria};
  }

  function undo() {
    request("undo", {study: shown.study, patient: shown.undoable});
  }

  screens.review = async state => {
    shown = null;
    byId("progress").hidden = byId("verdicts").hidden = true;
    for (const id of ["case-evidence", "case-record", "study-subgroups"]) byId(id).replaceChildren();
    say("study", "");
    const studies = await ask("studies", {}, "review", "");
    if (!studies) return;
    if (!studies.length) return say("review", "Nothing is under review yet. Ask a question or paste a protocol, and choose to review its patients.");
    state.study ??= studies[0].name;
    byId("studies").open = false;
    byId("studies").querySelector("summary").textContent = `All reviews (${number(studies.length)})`;
    byId("studies").querySelector("ul").replaceChildren(...studies.map(({name, title}) => element(
      "li", {}, Object.assign(link(title, () => go("review", {study: name})), {title: `${name}.csv`, ariaCurrent: name === state.study}),
    )));
    byId("progress").hidden = false;
    await request("study", {study: state.study}, "Opening the review…");
  };

  for (const button of byId("verdicts").children) {
    const action = {undo, whole: toggleRecord}[button.id] ?? (() => judge(button.dataset.verdict));
    button.addEventListener("click", () => shown && !isBusy && action());
  }
  byId("study-table").addEventListener("click", () => showTables({study: latest.review.study}));
  byId("change-criteria").addEventListener("click", () => go("ask", {asked: withTime(shown.criteria), refined: shown.judged.length ? {study: shown.study, criteria: shown.criteria} : null}));
  byId("find-subgroups").addEventListener("click", async () => {
    const found = await ask("study-subgroups", {study: latest.review.study}, "study", "Clustering…");
    if (!found) return;
    say("study", found.summary);
    byId("study-subgroups").replaceChildren(...found.groups.map(group => element("li", {}, ...groupItem(
      group, element("span", {className: "actions hint"}, "Typical:", ...group.typical.map(patient => link(patient, () => go("patient", {patient, study: latest.review.study})))),
    ))));
  });
  offerDownloads("study", () => [{study: latest.review.study}, latest.review.study]);
})();
