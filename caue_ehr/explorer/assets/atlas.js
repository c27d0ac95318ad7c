"use strict";

// The map's own screen: its regions, and what sets a selection apart. The search borrows the same map.
let map = null;

const showMap = (() => {
  const FREQUENT_LABELS = 6;
  const colourings = new Map();
  let loading = null, selection = null;

  function offerColouring(title, groups) {
    const option = element("option", {}, title);
    colourings.set(option, groups);
    byId("colours").hidden = false;
    return option;
  }

  function recolour() {
    map.colour(colourings.get(byId("label").selectedOptions[0]) ?? []);
    const isNamedOnMap = byId("label").value === "Subgroups";
    byId("legend").replaceChildren(...(isNamedOnMap ? [] : map.legend).map(({title, colour, points, size}) => {
      const count = size > points.length ? ` alone: ${number(points.length)} of its ${patients(size)}` : `: ${patients(points.length)}`;
      const item = element("li", {}, title + count);
      item.style.setProperty("--colour", colour);
      return item;
    }));
  }

  async function load() {
    // Plotly is megabytes of script, and the rest of the page works without it.
    const plotly = new Promise(onload => document.head.append(element("script", {src: `assets/plotly.js${location.search}`, onload})));
    const everyone = await ask("map", {}, "map", "Laying out the map. You can search meanwhile.");
    if (!everyone) return;
    await plotly;
    map = new PatientMap(byId("map"), everyone, {
      pickPatient: patient => map.isLarge ? go("patient", {patient}) : searchPatient(patient),
      pickMatch: own => openMatch(own, true),
      select: points => select({points}, points),
      zoomed: isZoomed => { byId("whole-map").hidden = !isZoomed; },
    });
    const {labels, ids, total} = everyone;
    Object.assign(byId("map-sample"), {hidden: ids.length === total, textContent: `The map and its counts are of a random ${number(ids.length)} of the ${patients(total)}.`});
    if (labels.length) byId("label").append(offerColouring("Most frequent labels", labels.slice(0, FREQUENT_LABELS)));
    byId("label").append(...labels.map(label => offerColouring(`${label.title}: ${patients(label.points.length)}`, [label])));
    recolour();
    placeMatches();
    if (hasNotes) loadRegions();
  }

  async function loadRegions() {
    const found = await ask("regions", {}, "regions", "Looking for subgroups…");
    if (!found) return;
    say("regions", found.summary, "hint");
    if (!found.groups.length) return;
    map.regions = found.groups;
    byId("regions").replaceChildren(...found.groups.map((group, own) => {
      const button = element("button", {onclick: () => select({subgroup: group.number}, group.points)}, ...groupItem(group));
      button.style.setProperty("--colour", PatientMap.COLOURS[own]);
      return element("li", {}, button);
    }));
    const isUntouched = byId("label").selectedIndex <= 0;
    byId("label").prepend(offerColouring("Subgroups", found.groups.map(({name, points}) => ({title: name, points}))));
    if (isUntouched) byId("label").selectedIndex = 0;
    recolour();
  }

  async function select(chosen, points) {
    selection = chosen;
    map.selected = points.length ? points : null;
    map.draw();
    byId("selection").hidden = true;
    const found = await ask("telling", chosen, "selection", "Comparing…");
    if (!found) return;
    say("selection", `${patients(found.patients)} selected.${found.patients && !found.concepts.length ? " No concept sets them apart." : ""}`);
    byId("telling").tBodies[0].replaceChildren(...found.concepts.map(own => tableRow(own.name, percent(own.share), percent(own.share_elsewhere))));
    byId("selection").hidden = !found.patients;
    byId("selection-status").scrollIntoView({block: "nearest"});
  }

  byId("label").addEventListener("change", recolour);
  byId("review-selection").addEventListener("click", () => startReview("selection-review", selection, "selection"));
  byId("whole-map").addEventListener("click", () => map.showWhole());

  return async container => {
    byId(container).append(byId("map-panel"));
    await (loading ??= load());
    if (!map) return loading = null;
    map.isLarge = byId("map-panel").parentElement.id === "atlas-map";
    map.draw();
  };
})();

screens.atlas = () => showMap("atlas-map");
