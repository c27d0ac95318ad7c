"use strict";

/** The map of patients, with the subgroups' names and the present search drawn over it. */
class PatientMap {
  static COLOURS = ["#4f8ad4", "#f0a03c", "#4cb58a", "#e0647a", "#a07fd4", "#3cbcd4", "#b5a221", "#d97fc4", "#a9764f", "#7fb23a", "#5a62c9", "#7c8a99"];
  static GREY = "#ccd2db";
  static DARK = "#1c2430";
  static SVG_POINTS = 3000;

  constructor(element, {x, y, ids}, {pickPatient, pickMatch, select, zoomed}) {
    Object.assign(this, {element, x, y, ids, marks: [], regions: [], selected: null, isLarge: false, zoomed, view: 1});
    const webgl = x.length > PatientMap.SVG_POINTS && document.createElement("canvas").getContext("webgl");
    this.type = webgl ? "scattergl" : "scatter";
    this.colour([]);
    element.on("plotly_click", ({points: [{data, pointIndex}]}) => {
      if (data.meta?.points) pickPatient(ids[data.meta.points[pointIndex]]);
      else if (data.meta?.matches) pickMatch(data.meta.matches[pointIndex]);
    });
    element.on("plotly_selected", event => {
      if (event?.lassoPoints) select(event.points.map(({data, pointIndex}) => data.meta.points[pointIndex]));
    });
    element.on("plotly_relayout", change => {
      if (Object.keys(change).some(key => key.includes("axis."))) zoomed(!element.layout.xaxis.autorange);
    });
    new ResizeObserver(() => element.offsetParent && Plotly.Plots.resize(element).then(() => this.draw())).observe(element);
  }

  /** Plotly reads tags in hover text, and ids and labels are the user's. */
  static plain(text) {
    return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  }

  /** Each group has a title and its points. A patient who is in several gets the colour of none of them. */
  colour(groups) {
    const {COLOURS, DARK, GREY, plain} = PatientMap;
    const counts = this.x.map(() => 0), having = test => [...counts.keys()].filter(point => test(counts[point]));
    for (const {points} of groups) for (const point of points) counts[point]++;
    this.legend = groups.map(({title, points}, own) => ({title, colour: COLOURS[own], points: points.filter(point => counts[point] === 1), size: points.length}));
    const several = having(count => count > 1);
    if (several.length) this.legend.push({title: "Several of these labels", colour: DARK, points: several});
    const others = {title: "", colour: groups.length ? GREY : COLOURS[0], points: having(count => !count)};
    this.cloud = [others, ...this.legend].map(({title, colour, points}) => {
      return this.trace({
        x: points.map(point => this.x[point]),
        y: points.map(point => this.y[point]),
        meta: {points},
        hovertext: points.map(point => plain(this.ids[point]) + (title && `<br>${plain(title)}`)),
        marker: {color: colour, size: this.x.length > PatientMap.SVG_POINTS ? 3 : 6},
      });
    });
    this.draw();
  }

  /** `points` are the query's and then each match's. */
  mark(points, names, opened) {
    const [query, ...matches] = points;
    const line = {color: PatientMap.DARK, width: 1.5};
    const circles = (numbers, color) => this.trace({
      x: numbers.map(own => matches[own][0]),
      y: numbers.map(own => matches[own][1]),
      meta: {matches: numbers},
      hovertext: numbers.map(own => `${own + 1}. ${PatientMap.plain(names[own])}`),
      marker: {size: 9, line, color},
    });
    this.marks = !query ? [] : [
      circles([...matches.keys()], "white"),
      this.trace({x: [query[0]], y: [query[1]], hovertext: "Your search", marker: {size: 22, line, color: "#ffd23f", symbol: "star"}}),
      circles(matches[opened] ? [opened] : [], line.color),
    ];
    this.draw();
  }

  /** Undoes any zoom. */
  showWhole() {
    this.view++;
    this.zoomed(false);
    this.draw();
  }

  trace(parts) {
    return {type: this.type, mode: "markers", hoverinfo: "text", ...parts};
  }

  /** A narrow map has room for only the first concept of each name. */
  names() {
    const isWide = this.element.clientWidth > 600;
    return this.regions.filter(({at}) => at).map(({at: [x, y], name}) => ({
      x, y, showarrow: false, bgcolor: "#ffffffd0", font: {size: isWide ? 12 : 9, color: PatientMap.DARK, family: "system-ui, sans-serif"},
      text: name.split(" · ").slice(0, isWide ? 2 : 1).map(PatientMap.plain).join("<br>"),
    }));
  }

  /** The large map is for selecting, and the small one for following a search. On the small one a finger scrolls the page. */
  draw() {
    const axis = () => ({visible: false}), selected = this.isLarge && this.selected && new Set(this.selected);
    const layout = {
      margin: {l: 2, r: 2, t: 2, b: 2}, showlegend: false, uirevision: this.view, xaxis: axis(), yaxis: axis(),
      dragmode: this.isLarge ? "lasso" : !matchMedia("(pointer: coarse)").matches && "pan", selections: [], selectionrevision: performance.now(),
      annotations: this.isLarge || !this.marks.length ? this.names() : [],
    };
    for (const trace of this.cloud) {
      trace.selectedpoints = selected ? [...trace.meta.points.keys()].filter(own => selected.has(trace.meta.points[own])) : null;
    }
    Plotly.react(this.element, [...this.cloud, ...this.isLarge ? [] : this.marks], layout, {displayModeBar: false, scrollZoom: true});
  }
}
