"use strict";

// Table 1 and the attrition of a question or a review. They are made anew at each visit, so they follow the verdicts.
function showTables(cohort) {
  go("table", {cohort, chosen: latest.table?.chosen});
}

(() => {
  const form = byId("table-form");
  let made = null;

  function show({patients: count, criteria, review, table_one: rows, attrition, diagram, meanings, notices}) {
    const whose = !criteria && !review ? "All patients. For a cohort's tables, press Table 1 under Ask, Protocol or Review." : element("code", {}, criteria ?? review);
    byId("table-cohort").replaceChildren(whose, review ? ", as its review stands. The listed count until they are read." : "");
    byId("table-title").textContent = `Table 1: ${patients(count)}`;
    const headers = Object.keys(rows[0]);
    byId("table-one").tHead.replaceChildren(element("tr", {}, ...headers.map(header => element("th", {scope: "col"}, header))));
    byId("table-one").tBodies[0].replaceChildren(...rows.map(row => tableRow(...headers.map(header => row[header]))));
    const steps = attrition.map(({step, left}) => `${step}: ${number(left)}`).join("; ");
    byId("attrition").replaceChildren(element("img", {src: `data:image/svg+xml,${encodeURIComponent(diagram)}`, alt: steps}));
    byId("table-meanings").replaceChildren(...Object.entries(meanings).flatMap(([name, own]) => [element("dt", {}, name), element("dd", {className: "hint"}, own.join("; "))]));
    say("tables", notices.join(" "));
    byId("tables").hidden = byId("table-actions").hidden = false;
  }

  screens.table = async ({cohort = {}, chosen = {}}) => {
    fillIn(form, chosen);
    byId("tables").hidden = byId("table-actions").hidden = true;
    byId("table-title").textContent = "Table 1";
    for (const id of ["table-cohort", "table-meanings"]) byId(id).replaceChildren();
    say("table", "");
    const question = {...cohort, ...chosen}, tables = await ask("table", question, "tables", "Making the tables…");
    if (!tables) return;
    made = question;
    show(tables);
  };

  form.addEventListener("input", () => { latest.table.chosen = valuesOf(form); });
  form.addEventListener("submit", async event => {
    event.preventDefault();
    await screens.table(latest.table);
    if (!isInView(byId("table-title"))) byId("table-title").scrollIntoView();
  });
  offerDownloads("table", ending => [made, {svg: "attrition", zip: "study tables"}[ending] ?? "table 1"]);
})();
