"use strict";

/** The map of patients, with the present search drawn over it. */
class PatientMap {
  static COLOURS = ["#4f8ad4", "#f0a03c", "#4cb58a", "#e0647a", "#a07fd4", "#3cbcd4"];
  static GREY = "#ccd2db";
  static SVG_POINTS = 3000;

  constructor(element, {x, y, ids, labels}, pickPatient, pickMatch) {
    Object.assign(this, {element, x, y, ids, labels, marks: []});
    const webgl = x.length > PatientMap.SVG_POINTS && document.createElement("canvas").getContext("webgl");
    this.type = webgl ? "scattergl" : "scatter";
    this.colour(null);
    element.on("plotly_click", ({points: [{customdata}]}) => {
      if (typeof customdata === "string") pickPatient(customdata);
      else if (typeof customdata === "number") pickMatch(customdata);
    });
    new ResizeObserver(() => Plotly.Plots.resize(element)).observe(element);
  }

  /** Plotly reads tags in hover text, and ids and labels are the user's. */
  static plain(text) {
    return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  }

  /** By one label, or with null by the most frequent. A patient who has several shows the rarest. */
  colour(chosen) {
    const {COLOURS, GREY, plain} = PatientMap;
    const labels = chosen === null ? this.labels.slice(0, COLOURS.length) : [this.labels[chosen]];
    this.legend = labels.map(({title}, number) => ({title, colour: COLOURS[number]}));
    const shown = this.x.map(() => -1);
    labels.forEach((label, number) => label.points.forEach(point => { shown[point] = number; }));
    this.cloud = [{title: "", colour: labels.length ? GREY : COLOURS[0]}, ...this.legend].map(({title, colour}, number) => {
      const points = [...shown.keys()].filter(point => shown[point] === number - 1);
      return this.trace({
        x: points.map(point => this.x[point]),
        y: points.map(point => this.y[point]),
        customdata: points.map(point => this.ids[point]),
        hovertext: points.map(point => plain(this.ids[point]) + (title && `<br>${plain(title)}`)),
        marker: {color: colour, size: this.x.length > PatientMap.SVG_POINTS ? 3 : 6},
      });
    });
    this.draw();
  }

  /** `points` are the query's and then each match's. */
  mark(points, names, opened) {
    const [query, ...matches] = points;
    const line = {color: "#1c2430", width: 1.5};
    const circles = (numbers, color) => this.trace({
      x: numbers.map(number => matches[number][0]),
      y: numbers.map(number => matches[number][1]),
      customdata: numbers,
      hovertext: numbers.map(number => `${number + 1}. ${PatientMap.plain(names[number])}`),
      marker: {size: 9, line, color},
    });
    this.marks = !query ? [] : [
      circles([...matches.keys()], "white"),
      this.trace({x: [query[0]], y: [query[1]], hovertext: "Your search", marker: {size: 22, line, color: "#ffd23f", symbol: "star"}}),
      circles(matches[opened] ? [opened] : [], line.color),
    ];
    this.draw();
  }

  trace(parts) {
    return {type: this.type, mode: "markers", hoverinfo: "text", ...parts};
  }

  draw() {
    const axis = () => ({visible: false});
    const layout = {margin: {l: 2, r: 2, t: 2, b: 2}, showlegend: false, dragmode: "pan", uirevision: "kept", xaxis: axis(), yaxis: axis()};
    Plotly.react(this.element, [...this.cloud, ...this.marks], layout, {displayModeBar: false, scrollZoom: true});
  }
}
