"use strict";

// A patient's record: the evidence for criteria, plots, a timeline of concepts, and the notes with each mention's status.
const SIGNS = {present: "●", historical: "◐", resolved: "◐", uncertain: "?", hypothetical: "○", negated: "✕", allergy: "!", family: "⌂", unrelated: "✕"};
const BEARINGS = {holds: "✓", fails: "✕", unknown: "?", spare: "–"};
const PLOTS_SHOWN = 3;

function withStatus(node, status) {
  node.dataset.status = status;
  return node;
}

function patientHeading(patient, ...more) {
  const {patient_id: id, subject_id: subject, judged} = patient;
  const about = [facts(patient), subject !== id && `person ${subject}`, judged && `index time ${judged}`].filter(Boolean).join(", ");
  return element(
    "div", {className: "row wrap"},
    element("h3", {}, id, " ", element("span", {className: "hint"}, about)),
    element("div", {className: "actions"}, ...more, hasVectors && link("Similar patients", () => searchPatient(id))),
  );
}

function evidenceList(evidence) {
  return element("dl", {className: "evidence"}, ...evidence.flatMap(({term, bearing, quote}) => [
    element("dt", {className: bearing, title: bearing === "spare" ? "Not met, and not needed" : ""}, `${BEARINGS[bearing]} ${term}`),
    !quote ? element("dd", {className: "hint"}, "Not mentioned.") : element(
      "dd", {}, quote.before, withStatus(element("mark", {}, quote.words), quote.status), quote.after, " ",
      element("span", {className: "hint source"}, [quote.status !== "present" && quote.status, quote.is_doubtful && "doubtful", quote.time].filter(Boolean).join(" · ")),
    ),
  ]));
}

function noteTitle({category, time}, own) {
  return [time ?? `Note ${own + 1}`, category].filter(Boolean).join(" · ");
}

/** The notes, and the bar that corrects the chosen mention. `goTo` takes a note's number and a test of its pieces. */
function notesView({patient_id: patient, notes}) {
  const bar = correctionBar(patient), pieces = new Map();
  let current = null;

  function piece(own) {
    if (own.cue) return element("u", {}, own.text);
    if (!own.name) return own.text;
    const mark = withStatus(element("mark", {className: own.asked ? "asked" : own.minor ? "minor" : ""}, own.text), own.status);
    explainMark(mark, own);
    if (own.place) pieces.set(Object.assign(mark, {onclick: () => choose(mark)}), own);
    return mark;
  }

  function choose(mark) {
    current?.classList.remove("current");
    (current = mark).classList.add("current");
    bar.choose(mark, pieces.get(mark));
  }

  const articles = notes.map((note, own) => element(
    "div", {className: note.is_later ? "later" : ""},
    element("h4", {}, noteTitle(note, own), note.is_later && " · after the index time"), element("p", {}, ...note.pieces.map(piece)),
  ));
  const text = element("div", {className: "notes", tabIndex: 0, role: "region", ariaLabel: "Notes"}, ...articles);

  /** Later calls go to the later places that pass the test. */
  function goTo(own, test = () => false) {
    const marks = [...pieces.keys()].filter(mark => pieces.get(mark).place.note === own && test(pieces.get(mark)));
    if (marks.length) choose(marks[(marks.indexOf(current) + 1) % marks.length]);
    (marks.length ? current : articles[own]).scrollIntoView({block: marks.length ? "center" : "start"});
  }

  function showAsked() {
    const first = text.querySelector(".asked");
    if (pieces.has(first)) choose(first);
    if (first) text.scrollTop = first.offsetTop - text.clientHeight / 3;
  }

  text.addEventListener("keydown", event => {
    const step = {ArrowRight: 1, ArrowLeft: -1}[event.key], marks = [...pieces.keys()];
    if (!step || event.altKey || !marks.length) return;
    event.preventDefault();
    choose(marks.at((Math.max(marks.indexOf(current), step < 0 ? 0 : -1) + step) % marks.length));
    current.scrollIntoView({block: "nearest"});
  });
  return {node: element("div", {className: "reading"}, text, bar.node), goTo, showAsked};
}

/** A row's name says how the notes have it unless all say "present", since its cells may be scrolled away. */
function timelineView({notes, concepts}, goTo) {
  const sign = (concept, status, own) => withStatus(element("button", {
    onclick: () => goTo(own, piece => piece.concept === concept && piece.status === status),
    title: `${status}, ${noteTitle(notes[own], own)}`, ariaLabel: `${status}, ${noteTitle(notes[own], own)}`,
  }, SIGNS[status]), status);
  const rows = concepts.flatMap(({concept, name, kind, asked, statuses}, row) => {
    const all = [...new Set(Object.values(statuses).flat())].join(", ");
    return [
      kind !== concepts[row - 1]?.kind && element("tr", {className: "kind"}, element("th", {colSpan: notes.length + 1}, kind)),
      tableRow(
        element("span", {}, element(asked ? "b" : "span", {}, name), " ", all !== "present" && element("span", {className: "hint statuses"}, all)),
        ...notes.map((_, own) => statuses[own] && element("span", {}, ...statuses[own].map(status => sign(concept, status, own)))),
      ),
    ];
  });
  const dates = tableRow("", ...notes.map((note, own) => link(note.time?.slice(0, 10) ?? `Note ${own + 1}`, () => goTo(own))));
  const firstLater = notes.findIndex(note => note.is_later);
  for (const row of firstLater < 0 ? [] : [dates, ...rows]) row.cells?.[firstLater + 1]?.classList.add("index");
  const legend = Object.entries(SIGNS).filter(([status]) => !["resolved", "unrelated"].includes(status)).map(([status, own]) => `${own}\u00a0${status}`);
  return element(
    "div", {className: `timeline${notes.length > 2 ? " long" : ""}`},
    element("table", {}, element("thead", {}, dates), element("tbody", {}, ...rows)),
    element("p", {className: "hint"}, legend.join("  "), firstLater >= 0 && ". The line is the index time."),
  );
}

async function showPlots(node, question, goTo) {
  const status = element("p", {className: "status", role: "status"});
  node.append(status);
  const {plots, index_time: indexTime} = await ask("plots", question, status, "") ?? {plots: []};
  if (!plots.length) return;
  const times = plots.flatMap(plot => plot.points.map(point => point.time)).concat(indexTime ?? []).sort((one, other) => one - other);
  const draw = plot => timePlot(plot, [times[0], times.at(-1)], indexTime, ({note, start}) => goTo(note, piece => piece.place.start === start));
  const count = Math.max(PLOTS_SHOWN, plots.filter(plot => plot.asked).length), figures = element("div", {}, ...plots.slice(0, count).map(draw));
  const more = plots.length > count && link(`More plots (${plots.length - count})`, () => {
    figures.append(...plots.slice(count).map(draw));
    more.remove();
  });
  node.replaceChildren(figures, element("p", {className: "hint"}, "● a note  ■ a coded row  ○ an amount from that day or before  ✕ stopped or denied  ", more));
}

/** `cohort` is the question or the review whose terms and index time are marked. */
function showRecordIn(node, record, cohort) {
  const notes = notesView(record), plots = element("div", {className: "plots"});
  node.replaceChildren(plots, element("div", {className: "record"}, timelineView(record, notes.goTo), notes.node));
  notes.showAsked();
  showPlots(plots, {patient: record.patient_id, ...cohort}, notes.goTo);
}

screens.patient = async ({patient, ...cohort}) => {
  for (const part of ["heading", "record"]) byId(`patient-${part}`).replaceChildren();
  const record = await ask("patient", {patient, ...cohort}, "patient", "Reading the notes…");
  if (!record) return;
  byId("patient-heading").replaceChildren(patientHeading(record, link("Back", () => history.back())));
  showRecordIn(byId("patient-record"), record, cohort);
  byId("patient-record").querySelector(".notes").focus({preventScroll: true});
};
