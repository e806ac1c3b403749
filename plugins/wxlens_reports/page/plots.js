// The Plotly back end: from a picked plot or atlas to traces and a layout.
"use strict";

const INK = "#1f2937";
const FAINT = "#5b6472";
const TITLE_HEIGHT = 56;

// Plotly reads its labels as HTML and templates.
const literal = (text) => text.replace(/[&<>%$]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const suffix = (panel) => (panel ? panel + 1 : "");
const labelWidth = (axis) => 7 * Math.min(50, Math.max(0, ...axis.ticks.map(([, text]) => text.length)));
const onPanel = (panel) => ({ xaxis: `x${suffix(panel)}`, yaxis: `y${suffix(panel)}` });

function axisLayout(axis) {
  return {
    type: axis.log ? "log" : "linear",
    ...(axis.limits && { range: axis.limits }),
    ...(axis.ticks.length
      ? { tickvals: axis.ticks.map(([at]) => at), ticktext: axis.ticks.map(([, text]) => literal(text)) }
      : { exponentformat: "power", minexponent: 4 }),
    gridcolor: "#eceef1", linecolor: "#6b7280", showline: true, zeroline: false, ticks: "outside", ticklen: 4,
    ticklabeloverflow: "allow",
  };
}

// Lays the panels out in pixels, under the title and above `bottom`.
function panelLayout(titles, columns, { width, panelWidth, panelHeight, gap, left, bottom, shared }, axes) {
  const rows = Math.ceil(titles.length / columns);
  const heading = titles.some(Boolean) ? 8 + 16 * Math.max(...titles.map((own) => own.split("\n").length)) : 4;
  const inner = { x: columns * (panelWidth + gap.x) - gap.x, y: rows * (heading + panelHeight + gap.y) - gap.y };
  const layout = {
    width, height: TITLE_HEIGHT + inner.y + bottom, annotations: [],
    margin: { l: left, r: width - left - inner.x, t: TITLE_HEIGHT, b: bottom, autoexpand: false },
  };
  titles.forEach((title, panel) => {
    const [row, column] = [Math.floor(panel / columns), panel % columns];
    const x = [0, panelWidth].map((edge) => Math.min(1, (column * (panelWidth + gap.x) + edge) / inner.x));
    const y = [0, panelHeight].map((edge) => ((rows - 1 - row) * (heading + panelHeight + gap.y) + edge) / inner.y);
    const [xaxis, yaxis, xTitle = "", yTitle = ""] = axes(panel);
    layout[`xaxis${suffix(panel)}`] = { ...xaxis, domain: x, anchor: `y${suffix(panel)}` };
    layout[`yaxis${suffix(panel)}`] = {
      ...yaxis, domain: y, anchor: `x${suffix(panel)}`, showticklabels: !(shared && column),
      ...(shared && panel && { matches: "y" }),
    };
    // Plotly misplaces its own axis titles where the margins are fixed.
    const middle = { x: (x[0] + x[1]) / 2, y: (y[0] + y[1]) / 2 };
    const [name, ...caption] = title.split("\n");
    const notes = [
      note(name, middle.x, y[1], { yshift: 16 * caption.length }),
      note(caption.join("\n"), middle.x, y[1], { font: { size: 12, color: FAINT } }),
      note(xTitle, middle.x, y[0], { yanchor: "top", yshift: -24 }),
      note(column ? "" : yTitle, 0, middle.y, { xanchor: "left", xshift: -left, yanchor: "middle", textangle: -90 }),
    ];
    layout.annotations.push(...notes.filter((own) => own.text));
  });
  return layout;
}

function note(text, x, y, style) {
  const place = { x, y, xref: "paper", yref: "paper", xanchor: "center", yanchor: "bottom" };
  return { text: literal(text).replaceAll("\n", "<br>"), ...place, showarrow: false, font: { size: 14 }, ...style };
}

function seriesTraces(series, xAxis, yAxis, listed) {
  const drawable = (value, axis) => Number.isFinite(value) && (value > axis.floor || !axis.log);
  const kept = [...series.y.keys()].filter((at) => drawable(series.y[at], yAxis) && drawable(series.x[at], xAxis));
  const bounded = kept.filter((at) => drawable(series.low?.[at], yAxis));
  const take = (values, positions = kept) => positions.map((at) => values[at]);
  const names = new Map(xAxis.names.map(([at, name]) => [Math.fround(at), name]));
  const hover = (at) => {
    const range = interval(series.low, series.high, at);
    const place = names.get(series.mark === "bars" ? Math.round(series.x[at]) + 0 : series.x[at]) ?? number(series.x[at]);
    return `${literal(series.name)}<br>${literal(place)}: <b>${number(series.y[at])}</b>${range && ` (${range})`}`;
  };
  const { mark, colour: color } = series;
  const trace = {
    type: mark === "bars" ? "bar" : "scatter",
    x: take(series.x), y: take(series.y), name: literal(series.name), legendgroup: literal(series.name),
    showlegend: listed, hovertext: kept.map(hover), hoverinfo: mark === "guide" ? "skip" : "text",
    mode: kept.length === 1 ? "markers" : series.marker ? "lines+markers" : "lines",
    ...(mark === "points" && { mode: "markers+text", text: ` ${number(series.y[0])}`, textposition: "middle right" }),
    line: { color, width: series.width, dash: series.dash === "dash" ? "6px,4px" : series.dash },
    marker: { color, symbol: series.marker ?? "circle", size: mark === "points" ? 11 : 6.5 },
  };
  if (mark === "bars") trace.width = series.span;
  if (mark === "cloud") return [{ ...trace, mode: "markers", marker: { color, size: 4, opacity: 0.35 } }];
  if (!bounded.length) return [trace];
  if (mark !== "line" || bounded.length === 1) {
    const reach = (bounds) => kept.map((at) => Math.abs(bounds[at] - series.y[at]));
    const bars = { array: reach(series.high), arrayminus: reach(series.low), thickness: 1.4, width: 4 };
    return [{ ...trace, error_y: { ...bars, color: mark === "bars" ? INK : color } }];
  }
  const back = [...bounded].reverse();
  const band = {
    type: "scatter", mode: "none", fill: "toself", fillcolor: `${color}2b`, hoverinfo: "skip", showlegend: false,
    legendgroup: trace.legendgroup,
    x: take(series.x, [...bounded, ...back]), y: [...take(series.low, bounded), ...take(series.high, back)],
  };
  return [band, trace];
}

const turned = ({ x, y, error_y, ...trace }) => ({ ...trace, x: y, y: x, error_x: error_y, orientation: "h" });

function plotFigure(plot, width) {
  const listed = new Set();
  const data = plot.panels.flatMap((panel, position) =>
    panel.series.flatMap((series) => {
      const isNew = !["", ...plot.unlisted, ...listed].includes(series.name) && series.y.some(Number.isFinite);
      if (isNew) listed.add(series.name);
      const traces = seriesTraces(series, panel.x, plot.y, isNew);
      return traces.map((trace) => ({ ...(plot.sideways ? turned(trace) : trace), ...onPanel(position) }));
    }),
  );
  const rows = plot.panels[0].x;
  const [left, gap] = [plot.sideways ? 16 + labelWidth(rows) : 76, { x: plot.shared ? 20 : 52, y: 54 }];
  const room = Math.min((width - left - 24 + gap.x) / plot.columns - gap.x, 760);
  const upright = plot.square ? Math.min(room, 330) : plot.panels.length > plot.columns ? 230 : 280;
  const panelHeight = plot.sideways ? 10 + plot.row_pixels * rows.ticks.length : upright;
  const entryWidth = 50 + 7 * Math.max(0, ...[...listed].map((name) => name.length));
  const bottom = 54 + 22 * Math.ceil(listed.size / Math.max(1, Math.floor((width - left) / entryWidth)));
  const panelWidth = plot.square ? panelHeight : room;
  const sizes = { width, panelWidth, panelHeight, gap, left, bottom, shared: plot.shared };
  const layout = panelLayout(plot.panels.map((panel) => panel.title), plot.columns, sizes, (panel) => {
    const { x, series } = plot.panels[panel];
    const along = { ...axisLayout(x), showgrid: ["line", "cloud"].includes(series[0]?.mark) };
    return plot.sideways
      ? [{ ...axisLayout(plot.y), ...(panel && { matches: "x" }) }, along, plot.y.title]
      : [along, axisLayout(plot.y), x.title, plot.y.title];
  });
  plot.panels.forEach(({ series }, panel) => {
    if (series.some((own) => own.mark !== "guide" && own.y.some(Number.isFinite))) return;
    const { xaxis, yaxis } = onPanel(panel);
    layout.annotations.push(note("no values", 0.5, 0.5, { xref: `${xaxis} domain`, yref: `${yaxis} domain` }));
  });
  const y = -50 / (layout.height - TITLE_HEIGHT - bottom);
  const legend = {
    orientation: "h", x: 0.02, xref: "container", y, yanchor: "top", tracegroupgap: 0, traceorder: "normal",
  };
  return { data, layout: { ...layout, legend, showlegend: true, barmode: "overlay" } };
}

// The titles are part of the figure, so that a saved picture says what it shows.
function drawFigure(element, picture, title, subtitle) {
  const figure = picture.kind === "atlas" ? atlasFigure : plotFigure;
  const { data, layout } = figure(picture, Math.max(element.clientWidth, 320));
  const caption = [subtitle, document.body.dataset.simulated.toLowerCase()].filter(Boolean).join(" · ");
  const corner = { xanchor: "left", xshift: 4 - layout.margin.l };
  layout.annotations.push(
    note(title, 0, 1, { ...corner, yshift: 30, font: { size: 15, weight: 600 } }),
    note(caption, 0, 1, { ...corner, yshift: 10, font: { color: FAINT } }),
  );
  const font = { family: "Helvetica, Arial, sans-serif", size: 13, color: INK };
  const filename = `${title} ${subtitle}`.replace(/[^\w.]+/g, "-").replace(/^[-.]+|[-.]+$/g, "").slice(0, 100);
  // Not Plotly.react: two overlapping calls with different file names replot each other for ever.
  Plotly.newPlot(element, data, { ...layout, font, hovermode: "closest" }, {
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { filename, scale: 3 },
  });
}
