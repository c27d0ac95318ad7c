const charts = JSON.parse(document.getElementById("charts").textContent);
const COLOURS = ["#2563b0", "#e07b00", "#2a9d6f", "#d1384f", "#8a5cc2", "#8c5a3c", "#e377c2", "#17a9c4", "#a3a31c"];
const GREY = "#ccd2db";
const OPTIONS = {displayModeBar: false, responsive: true};

// Plotly reads tags in names, and these are the user's text.
const plain = text => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function layout(xaxis, yaxis) {
  return {
    margin: {l: 52, r: 8, t: 8, b: 42},
    font: {family: "system-ui, sans-serif", color: "#1c2430"},
    colorway: COLOURS,
    legend: {orientation: "h", y: 1, yanchor: "bottom"},
    showlegend: true,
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

function drawMap(labels) {
  const {x, y, ids} = charts.map;
  // Labels come most frequent first, so a patient who has several shows the rarest.
  const shown = x.map(() => -1);
  labels.forEach((label, index) => label.points.forEach(point => { shown[point] = index; }));
  const groups = labels.map((label, index) => ({title: label.title, colour: COLOURS[index], index}));
  const others = {title: labels.length ? "other patients" : "patients", colour: labels.length ? GREY : COLOURS[0], index: -1};

  const traces = [others, ...groups].map(({title, colour, index}) => {
    const points = [...shown.keys()].filter(point => shown[point] === index);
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
  Plotly.react("map-chart", traces, view, OPTIONS);

  document.getElementById("map-legend").replaceChildren(...[...groups, others].map(({title, colour}) => {
    const item = document.createElement("li");
    item.textContent = title;
    item.style.setProperty("--colour", colour);
    return item;
  }));
}

if (charts.map) {
  const frequent = charts.map.labels.slice(0, COLOURS.length);
  drawMap(frequent);
  document.getElementById("map-label")?.addEventListener("change", ({target}) => {
    drawMap(target.value === "" ? frequent : [charts.map.labels[target.value]]);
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
