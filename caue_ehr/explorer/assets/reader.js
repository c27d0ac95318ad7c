"use strict";

// A patient's record: the evidence for criteria, a timeline of concepts, and the notes with each mention's status.
const SIGNS = {present: "●", historical: "◐", resolved: "◐", uncertain: "?", hypothetical: "○", negated: "✕", allergy: "!", family: "⌂", unrelated: "✕"};

function withStatus(node, status) {
  node.dataset.status = status;
  return node;
}

function patientHeading(patient, ...more) {
  const {patient_id: id, subject_id: subject} = patient;
  const about = [facts(patient), subject !== id && `person ${subject}`].filter(Boolean).join(", ");
  return element(
    "div", {className: "row wrap"},
    element("h3", {}, id, " ", element("span", {className: "hint"}, about)),
    element("div", {className: "actions"}, ...more, link("Similar patients", () => searchPatient(id))),
  );
}

function evidenceList(evidence) {
  return element("dl", {className: "evidence"}, ...evidence.flatMap(({term, holds, quote}) => [
    element("dt", {className: holds ? "holds" : "fails"}, `${holds ? "✓" : "✕"} ${term}`),
    !quote ? element("dd", {className: "hint"}, "Not mentioned.") : element(
      "dd", {}, quote.before, withStatus(element("mark", {}, quote.words), quote.status), quote.after, " ",
      element("span", {className: "hint source"}, [quote.status !== "present" && quote.status, quote.time].filter(Boolean).join(" · ")),
    ),
  ]));
}

function notePiece({text, cue, name, status, cues, concept, asked, minor}) {
  if (cue) return element("u", {}, text);
  if (!name) return text;
  const why = status + (cues.length ? `: “${cues.join("”, “")}”` : "");
  const mark = withStatus(element("mark", {className: asked ? "asked" : minor ? "minor" : "", title: `${name} (${why})`}, text), status);
  Object.assign(mark.dataset, {concept}, status !== "present" && {why});
  return mark;
}

function recordView({notes, concepts}) {
  const title = ({category, time}, own) => [time ?? `Note ${own + 1}`, category].filter(Boolean).join(" · ");
  const articles = notes.map((note, own) => element("div", {}, element("h4", {}, title(note, own)), element("p", {}, ...note.pieces.map(notePiece))));
  const text = element("div", {className: "notes", tabIndex: 0, role: "region", ariaLabel: "Notes"}, ...articles);

  /** Later clicks go to the concept's later places in that note. */
  function goTo(own, concept) {
    const marks = [...articles[own].querySelectorAll(`[data-concept="${concept}"]`)];
    const current = text.querySelector(".current");
    const target = marks[(marks.indexOf(current) + 1) % marks.length] ?? articles[own].firstChild;
    current?.classList.remove("current");
    target.classList.add("current");
    target.scrollIntoView({block: marks.length ? "center" : "start"});
  }

  const cell = (concept, status, own) => status && withStatus(element(
    "button", {onclick: () => goTo(own, concept), title: `${status}, ${title(notes[own], own)}`, ariaLabel: `${status}, ${title(notes[own], own)}`},
    SIGNS[status] + (notes.length === 1 ? ` ${status}` : ""),
  ), status);
  const rows = concepts.flatMap(({concept, name, kind, statuses}, row) => [
    kind !== concepts[row - 1]?.kind && element("tr", {className: "kind"}, element("th", {colSpan: notes.length + 1}, kind)),
    tableRow(name, ...notes.map((_, own) => cell(concept, statuses[own], own))),
  ]);
  const dates = tableRow("", ...notes.map((note, own) => link(note.time?.slice(0, 10) ?? `Note ${own + 1}`, () => goTo(own))));
  const legend = Object.entries(SIGNS).filter(([status]) => !["resolved", "unrelated"].includes(status)).map(([status, sign]) => `${sign}\u00a0${status}`);
  const timeline = element(
    "div", {className: `timeline${notes.length > 3 ? " long" : ""}`},
    element("table", {}, element("thead", {}, dates), element("tbody", {}, ...rows)),
    notes.length > 1 && element("p", {className: "hint"}, legend.join("  ")),
  );
  return element("div", {className: "record"}, timeline, text);
}

screens.patient = async ({patient}) => {
  for (const part of ["heading", "record"]) byId(`patient-${part}`).replaceChildren();
  const record = await ask("patient", {patient}, "patient", "Reading the notes…");
  if (!record) return;
  byId("patient-heading").replaceChildren(patientHeading(record, link("Back", () => history.back())));
  byId("patient-record").replaceChildren(recordView(record));
};
