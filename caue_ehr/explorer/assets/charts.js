"use strict";

// Small charts, as SVG: a question's amounts around their threshold, and a patient's through time.
const {histogram, timePlot} = (() => {
  const WIDTH = 320, DAY = 86_400_000, POINTS_SPOKEN = 12;
  const figure = value => Number(value.toPrecision(4)).toLocaleString("en", {maximumSignificantDigits: 4});
  const day = time => new Date(time).toISOString().slice(0, 10);
  const plainUnit = unit => !unit || unit === "1" ? "" : unit.replace(/[[\]{}]/g, "");
  const scale = (least, most, from, to) => value => from + (to - from) * (most > least ? (value - least) / (most - least) : 0.5);

  function drawn(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.filter(Boolean));
    return node;
  }

  const label = (x, y, anchor, text, kind = "") => drawn("text", {x, y, "text-anchor": anchor, class: kind}, text);
  const line = (x1, y1, x2, y2, kind) => drawn("line", {x1, y1, x2, y2, class: kind});

  function chart(height, spoken, caption, parts) {
    return element(
      "figure", {}, element("figcaption", {}, ...caption),
      drawn("svg", {viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": spoken}, ...parts),
    );
  }

  function histogram({title, unit, thresholds, edges, met, failed, without}) {
    const [top, bottom] = [14, 74], sum = counts => counts.reduce((one, other) => one + other);
    const most = Math.max(...met.map((count, bin) => count + failed[bin]));
    const x = scale(edges[0], edges.at(-1), 26, WIDTH - 6), height = count => count && Math.max((bottom - top) * count / most, 1);
    const bars = met.map((count, bin) => {
      const place = {x: x(edges[bin]), width: x(edges[bin + 1]) - x(edges[bin]) - 0.5}, below = height(failed[bin]);
      return drawn(
        "g", {}, drawn("title", {}, `${figure(edges[bin])} to ${figure(edges[bin + 1])}: ${patients(count + failed[bin])}`),
        drawn("rect", {...place, y: bottom - below, height: below, class: "failed"}),
        drawn("rect", {...place, y: bottom - below - height(count), height: height(count), class: "met"}),
      );
    });
    const counts = `Of those who reach this step, it holds for ${number(sum(met))} and not for ${number(sum(failed))}${without ? `; ${number(without)} have no amount that decides` : ""}.`;
    return chart(90, `A histogram. ${counts}`, [element("b", {}, title), element("div", {className: "hint"}, counts)], [
      ...bars, line(26, bottom, WIDTH - 6, bottom, "axis"), label(22, top + 4, "end", number(most)), label(22, bottom, "end", "0"),
      label(26, 87, "start", figure(edges[0])), label(WIDTH / 2 + 10, 87, "middle", plainUnit(unit)), label(WIDTH - 6, 87, "end", figure(edges.at(-1))),
      ...thresholds.flatMap(value => [line(x(value), top - 2, x(value), bottom + 3, "threshold"), label(x(value), 9, "middle", figure(value), "threshold")]),
    ]);
  }

  function inWords({time, status, low, high, per_day: perDay, source, is_stop: isStop, is_vague: isVague}, unit) {
    const amount = low === undefined ? "" : low === high ? figure(low) : low === null ? `under ${figure(high)}` : high === null ? `over ${figure(low)}` : `${figure(low)} to ${figure(high)}`;
    const what = isStop ? "stopped" : amount ? `${amount} ${plainUnit(unit)}`.trim() + (perDay ? `, ${figure(perDay)} a day` : "") : status;
    return `${isVague ? "by " : ""}${day(time)}: ${what}${source ? ` (${source})` : ""}`;
  }

  /** `span` is the first and the last time of all the patient's plots. A click on a point of a note calls `open` with it. */
  function timePlot({title, unit, asked, thresholds, points}, span, indexTime, open) {
    const top = 14, bottom = unit ? 70 : 30, margin = Math.max(span[1] - span[0], DAY) / 30;
    const amountOf = ({low, high}) => ((low ?? high) + (high ?? low)) / 2, measured = points.filter(point => point.low !== undefined);
    const amounts = [...measured.map(amountOf), ...thresholds, ...points.some(point => point.is_stop) ? [0] : []];
    const [least, most] = [Math.min(...amounts), Math.max(...amounts)];
    const x = scale(span[0] - margin, span[1] + margin, 36, WIDTH - 4), level = scale(least, most, bottom - 6, top + 4);
    const y = point => !unit ? (top + bottom) / 2 : level(point.is_stop ? 0 : amountOf(point));
    const inOrder = points.toSorted((one, other) => one.time - other.time);
    const course = inOrder.filter(point => point.is_stop || !point.is_vague);
    const path = course.map((point, own) => point.is_stop ? "" : `${own && !course[own - 1].is_stop ? "L" : "M"}${x(point.time)} ${y(point)}`).join("");
    const marks = inOrder.map(point => {
      const [cx, cy] = [x(point.time), y(point)], tip = drawn("title", {}, inWords(point, unit));
      const kind = {class: `point${point.is_vague && unit && !point.is_stop ? " vague" : ""}`, "data-time": day(point.time)};
      const sign = point.is_stop ? "✕" : !unit && point.status !== "present" && SIGNS[point.status];
      const mark = sign ? drawn("text", {...kind, x: cx, y: cy + 4, "text-anchor": "middle"}, sign, tip)
        : point.source ? drawn("rect", {...kind, x: cx - 3, y: cy - 3, width: 6, height: 6}, tip) : drawn("circle", {...kind, cx, cy, r: 3.2}, tip);
      if (!point.source) mark.addEventListener("click", () => open(point));
      return mark;
    });
    const ticks = unit ? [...new Set([least, most])].filter(value => thresholds.every(own => Math.abs(level(own) - level(value)) > 9)) : [];
    const caption = [element(asked ? "mark" : "b", {className: asked ? "asked" : ""}, title), " ", element("span", {className: "hint"}, plainUnit(unit))];
    return chart(bottom + 15, `${title}. ${inOrder.slice(-POINTS_SPOKEN).map(point => inWords(point, unit)).join("; ")}`, caption, [
      line(36, bottom, WIDTH - 4, bottom, "axis"), label(36, bottom + 12, "start", day(span[0])), label(WIDTH - 4, bottom + 12, "end", day(span[1])),
      ...ticks.map(value => label(32, level(value) + 3, "end", figure(value))),
      ...thresholds.flatMap(value => [line(36, level(value), WIDTH - 4, level(value), "threshold"), label(32, level(value) + 3, "end", figure(value), "threshold")]),
      ...indexTime === null ? [] : [line(x(indexTime), top - 3, x(indexTime), bottom, "index"), label(x(indexTime), 8, "middle", "index", "index")],
      unit && drawn("path", {d: path, class: "course"}), ...marks,
    ]);
  }

  return {histogram, timePlot};
})();
