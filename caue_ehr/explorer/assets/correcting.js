"use strict";

// Correcting a mention's status with one key. The server keeps the table that teaches the reader; the corpus stays as it is.
const CORRECTIONS = {1: "present", 2: "historical", 3: "resolved", 4: "uncertain", 5: "hypothetical", 6: "negated", 7: "allergy", 8: "family", 0: "misread"};

/** Beside a mention stands why it has its status, and any correction. */
function explainMark(mark, {name, status, cues, corrected}) {
  const why = status + (cues.length ? `: “${cues.join("”, “")}”` : "");
  mark.title = `${name} (${why})`;
  if (corrected) mark.dataset.why = `${status}, corrected to ${corrected}`;
  else if (status !== "present") mark.dataset.why = why;
  else delete mark.dataset.why;
  mark.classList.toggle("corrected", Boolean(corrected));
}

/** The bar below a patient's notes. `choose` gives it a mark and its piece of the note. */
function correctionBar(patient) {
  const status = element("p", {className: "status", role: "status"}), subject = element("span");
  let chosen = null, saving = Promise.resolve();

  /** One after another, so that a quick second key loses neither. */
  function correct(corrected) {
    const {mark, piece} = chosen;
    mark.scrollIntoView({block: "nearest"});
    saving = saving.then(async () => {
      const saved = await ask("correction", {patient, ...piece.place, status: corrected}, status, "");
      if (!saved) return;
      explainMark(mark, Object.assign(piece, {corrected}));
      const table = `${number(saved.sentences)} sentence${saved.sentences === 1 ? "" : "s"}`;
      say(status, `${corrected ? "Saved" : "Taken back"}. The table has ${table}. Counts change once the reader is taught and the corpus is built again.`, "hint");
      status.title = saved.file;
    });
  }

  function button(key, shownKey, text, corrected) {
    const own = element("button", {onclick: () => correct(corrected)}, text, element("kbd", {}, shownKey));
    own.dataset.key = key;
    return own;
  }

  const keys = Object.entries(CORRECTIONS).sort(([one], [other]) => (+one || 10) - (+other || 10));
  const choices = element(
    "div", {className: "actions", hidden: true}, ...keys.map(([key, own]) => button(key, key, own, own)), button("backspace", "⌫", "as read", null),
  );
  subject.textContent = "To correct a status, click a mention, or move to it with ← and → in the notes.";
  const node = element("div", {className: "correcting"}, subject, choices, status);

  function choose(mark, piece) {
    chosen = {mark, piece};
    choices.hidden = false;
    subject.replaceChildren(element("b", {}, piece.text), ` was read as ${piece.status}. Correct it to:`);
    say(status, "");
  }

  return {node, choose};
}
