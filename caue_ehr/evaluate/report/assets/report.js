const charts = JSON.parse(document.getElementById("charts").textContent);
const COLOURS = ["#2563b0", "#e07b00", "#2a9d6f", "#d1384f", "#8a5cc2", "#8c5a3c", "#e377c2", "#17a9c4", "#a3a31c"];
const GREY = "#ccd2db";
const DARK = "#1c2430";
const OPTIONS = {displayModeBar: false, responsive: true};

// Plotly reads tags in names, and these are the user's text.
const plain = text => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function layout(xaxis, yaxis) {
  return {
    margin: {l: 52, r: 8, t: 8, b: 42},
    font: {family: "system-ui, sans-serif", color: DARK},
    colorway: COLOURS,
    legend: {orientation: "h", y: 1, yanchor: "bottom"},
    showlegend: true,
    dragmode: false,
    xaxis,
    yaxis,
  };
}

for (const chart of document.querySelectorAll("[data-losses]")) {
  const terms = Object.entries(charts.losses[chart.dataset.losses]);
  const traces = terms.map(([name, y]) => ({y, x0: 1, name: plain(name.replace("loss_", "").replace("loss", "total"))}));
  const epochs = {title: {text: "epoch"}, dtick: Math.ceil(terms[0][1].length / 10)};
  Plotly.newPlot(chart, traces, layout(epochs, {title: {text: "loss"}}), OPTIONS);
}

for (const chart of document.querySelectorAll("[data-calibration]")) {
  const curves = charts.calibration[chart.dataset.calibration];
  const end = Math.max(...curves.flatMap(([, rates]) => rates.flat()));
  const ideal = {x: [0, end], y: [0, end], mode: "lines", line: {color: GREY, dash: "dot"}, showlegend: false, hoverinfo: "skip"};
  const traces = curves.map(([name, rates], index) => ({
    name: plain(name),
    x: rates.map(rate => rate[0]),
    y: rates.map(rate => rate[1]),
    line: {color: COLOURS[index % COLOURS.length]},
  }));
  Plotly.newPlot(chart, [ideal, ...traces], layout({title: {text: "predicted"}}, {title: {text: "observed"}}), OPTIONS);
}

function labelCounts(labels) {
  const counts = charts.map.x.map(() => 0);
  for (const label of labels) for (const point of label.points) counts[point]++;
  return counts;
}

function drawMap(labels) {
  const {x, y, ids} = charts.map;
  const counts = labelCounts(labels);
  const having = test => [...counts.keys()].filter(point => test(counts[point]));
  const groups = labels.map(({title, points}, index) => (
    {title, colour: COLOURS[index], points: points.filter(point => counts[point] === 1), size: points.length}
  ));
  const several = having(count => count > 1);
  if (several.length) groups.push({title: "several of these labels", colour: DARK, points: several});
  const others = labels.length ? {title: "other patients", colour: GREY} : {title: "patients", colour: COLOURS[0]};
  others.points = having(count => !count);

  const traces = [others, ...groups].map(({title, colour, points}) => {
    return {
      x: points.map(point => x[point]),
      y: points.map(point => y[point]),
      text: ids ? points.map(point => `${plain(ids[point])}<br>${plain(title)}`) : plain(title),
      hoverinfo: "text",
      mode: "markers",
      marker: {color: colour, size: x.length > 3000 ? 4 : 7, opacity: 0.85},
    };
  });
  const hidden = () => ({visible: false});
  const view = {margin: {l: 0, r: 0, t: 0, b: 0}, showlegend: false, uirevision: "zoom", xaxis: hidden(), yaxis: hidden()};
  view.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // A finger must scroll the page.
  Plotly.react("map-chart", traces, view, OPTIONS);

  document.getElementById("map-legend").replaceChildren(...[...groups, others].map(({title, colour, points, size}) => {
    const item = document.createElement("li");
    const [count, all] = [points.length, size].map(number => number?.toLocaleString("en"));
    item.textContent = size > points.length ? `${title} alone: ${count} of its ${all}` : `${title}: ${count}`;
    item.style.setProperty("--colour", colour);
    return item;
  }));
}

if (charts.map) {
  const frequent = charts.map.labels.slice(0, COLOURS.length);
  const choice = document.getElementById("map-label");
  const counts = labelCounts(frequent);
  const having = test => counts.filter(test).length;
  // Where most patients have several labels, a picture of all would be of one colour.
  if (having(count => count > 1) > having(count => count === 1)) choice.value = "0";
  const draw = () => drawMap(choice?.value ? [charts.map.labels[choice.value]] : frequent);
  draw();
  choice?.addEventListener("change", draw);
}

// MLflow shows the report in a sandboxed frame, which may not follow even a link to itself.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", event => {
    if (window === top) return;
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}

addEventListener("beforeprint", () => {
  for (const picture of document.querySelectorAll(".main-svg[width]")) {
    picture.setAttribute("viewBox", `0 0 ${picture.getAttribute("width")} ${picture.getAttribute("height")}`);
  }
});
addEventListener("afterprint", () => document.querySelectorAll(".main-svg").forEach(picture => picture.removeAttribute("viewBox")));

const labelRows = document.getElementById("label-rows");
const headings = [...document.querySelectorAll("#label-headings th")];

function sortLabels(column, ascending) {
  const order = (one, other) => column ? one.dataset.value - other.dataset.value
    : one.textContent.localeCompare(other.textContent, "en", {numeric: true});
  const rows = [...labelRows.rows].sort((one, other) => order(one.cells[column], other.cells[column]) * (ascending ? 1 : -1));
  labelRows.replaceChildren(...rows);
  labelRows.closest(".scroll").scrollTop = 0;
  headings.forEach((heading, own) => { heading.ariaSort = own !== column ? null : ascending ? "ascending" : "descending"; });
}

headings.forEach((heading, column) => heading.addEventListener("click", () => sortLabels(column, heading.ariaSort !== "ascending")));
document.getElementById("weakest")?.addEventListener("click", () => sortLabels(2, true));
document.getElementById("label-filter")?.addEventListener("input", ({target}) => {
  for (const row of labelRows.rows) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(target.value.trim().toLowerCase());
  }
  document.getElementById("no-label").hidden = [...labelRows.rows].some(row => !row.hidden);
});
