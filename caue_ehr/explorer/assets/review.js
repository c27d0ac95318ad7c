"use strict";

// One patient at a time. The server saves each verdict before it answers with the next patient.
async function startReview(chosen, area) {
  const started = await ask("start", chosen, area, "Starting the review…");
  if (started) go("review", started);
}

(() => {
  const JUDGED_SHOWN = 200;
  const undoable = {};
  let shown = null, isBusy = false;

  async function request(route, question, waiting = "") {
    isBusy = true;
    const progress = await ask(route, question, "review", waiting);
    isBusy = false;
    if (progress) show(progress);
    return progress;
  }

  function show(progress) {
    const {study, criteria, listed, waiting, members, judged, patient} = shown = progress;
    byId("progress").hidden = byId("verdicts").hidden = false;
    byId("study").value = study;
    byId("study-criteria").textContent = criteria ?? "A selection of patients";
    byId("change-criteria").hidden = !criteria;
    Object.assign(byId("progress-bar"), {max: listed, value: listed - waiting});
    byId("progress-text").textContent = `${number(listed - waiting)} of ${number(listed)} reviewed. The cohort has ${patients(members)}${waiting ? ", counting those not yet reviewed" : ""}.`;
    byId("precision").textContent = progress.precision;
    byId("study-file").title = progress.file;
    byId("judged").replaceChildren(...judged.slice(0, JUDGED_SHOWN).map(([id, verdict]) => element(
      "li", {className: verdict}, link(id, () => request("study", {study, patient: id})), element("span", {}, verdict),
    )));
    byId("undo").disabled = !judged.length && !undoable[study]?.length;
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
    byId("case-evidence").replaceChildren(
      patientHeading(patient), ...patient.meets ? [] : [element("p", {className: "notice"}, beyond)], evidenceList(patient.evidence),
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

  async function judge(verdict) {
    const {study, patient: {patient_id: patient, verdict: before}} = shown;
    if (await request("verdict", {study, patient, verdict})) (undoable[study] ??= []).push({patient, verdict: before});
  }

  /** After a restart the page remembers nothing, and takes back the verdict at the top of the list. */
  async function undo() {
    const {study, judged} = shown;
    const last = undoable[study]?.at(-1) ?? {patient: judged[0][0], verdict: null};
    if (!await request("verdict", {study, ...last})) return;
    undoable[study]?.pop();
    await request("study", {study, patient: last.patient});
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
  byId("change-criteria").addEventListener("click", () => go("ask", {asked: {where: shown.criteria}, study: shown.study}));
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
