"use strict";

// One patient at a time. The server owns the review: it saves each verdict, and answers with all that is shown here.
async function startReview(chosen, area) {
  const started = await ask("start", chosen, area, "Starting the review…");
  if (started && visit.screen !== "review") go("review", started);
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
    byId("study").value = study;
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
    for (const button of document.querySelectorAll("[data-verdict]")) {
      Object.assign(button, {disabled: !patient, ariaPressed: patient?.verdict === button.dataset.verdict});
    }
    showPatient(progress);
  }

  function showPatient({patient, waiting, criteria}) {
    byId("case-record").replaceChildren(patient ? recordView(patient) : "");
    if (!patient) return byId("case-evidence").replaceChildren(element("p", {}, "Everyone has a verdict."));
    const done = waiting ? "" : "All who were listed are reviewed. ";
    const beyond = `${done}This one ${criteria ? "does not meet the criteria" : "was not selected"}, but is like those whom you accepted. Stop when these go wrong.`;
    const again = "This one was accepted for other criteria, and does not meet these. Read it again.";
    byId("case-evidence").replaceChildren(
      patientHeading(patient), ...patient.meets ? [] : [element("p", {className: "notice"}, patient.again ? again : beyond)], evidenceList(patient.evidence),
    );
    showRecord(byId("whole").ariaPressed === "true");
    byId("case").focus({preventScroll: true});
  }

  /** Without criteria there is no evidence but the notes. */
  function showRecord(isWanted) {
    byId("whole").ariaPressed = isWanted;
    byId("whole").hidden = !shown.criteria;
    byId("case-record").hidden = !isWanted && Boolean(shown.criteria);
    const notes = byId("case-record").querySelector(".notes"), first = notes?.querySelector(".asked");
    if (first) notes.scrollTop = first.offsetTop - notes.clientHeight / 3;
  }

  function judge(verdict) {
    request("verdict", {study: shown.study, patient: shown.patient.patient_id, verdict, before: shown.patient.verdict});
  }

  function undo() {
    request("undo", {study: shown.study, patient: shown.undoable});
  }

  screens.review = async state => {
    shown = null;
    byId("progress").hidden = byId("verdicts").hidden = true;
    for (const id of ["case-evidence", "case-record", "study-subgroups"]) byId(id).replaceChildren();
    say("study", "");
    const names = await ask("studies", {}, "review", "");
    if (!names) return;
    if (!names.length) return say("review", "Nothing is under review yet. Ask a question or select patients on the map, and choose to review them.");
    byId("study").replaceChildren(...names.map(value => element("option", {value}, value)));
    byId("study").value = state.study ??= names[0];
    byId("progress").hidden = false;
    await request("study", {study: state.study}, "Opening the review…");
  };

  for (const button of byId("verdicts").children) {
    const action = {undo, whole: () => showRecord(button.ariaPressed !== "true")}[button.id] ?? (() => judge(button.dataset.verdict));
    button.addEventListener("click", () => shown && !isBusy && action());
  }
  document.addEventListener("keydown", event => {
    const isPlain = !event.repeat && !event.altKey && (event.key === "z" || !(event.ctrlKey || event.metaKey));
    if (visit.screen !== "review" || !isPlain || event.target.matches("select")) return;
    [...byId("verdicts").children].find(button => button.dataset.key === event.key.toLowerCase())?.click();
  });
  byId("study").addEventListener("change", ({target}) => go("review", {study: target.value}));
  byId("change-criteria").addEventListener("click", () => go("ask", {asked: {where: shown.criteria}, refined: shown.judged.length ? {study: shown.study, criteria: shown.criteria} : null}));
  byId("find-subgroups").addEventListener("click", async () => {
    const found = await ask("study-subgroups", {study: byId("study").value}, "study", "Clustering…");
    if (!found) return;
    say("study", found.summary);
    byId("study-subgroups").replaceChildren(...found.groups.map(group => element("li", {}, ...groupItem(
      group, element("span", {className: "actions hint"}, "Typical:", ...group.typical.map(patient => link(patient, () => go("patient", {patient})))),
    ))));
  });
  offerDownloads("study", "study", () => [{study: byId("study").value}, byId("study").value]);
})();
