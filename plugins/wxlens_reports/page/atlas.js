// Maps and heat maps in Plotly, as drawing_atlas.py draws them.
"use strict";

const whereTemplate = (value) => `%{y:.2f}°N %{x:.2f}°E: <b>%{${value}:.4~g}</b><extra></extra>`;
const overlay = ([x, y], style) => ({ type: "scatter", x, y, hoverinfo: "skip", ...style });
const some = (pair, kept) => pair.map((own) => kept.map((at) => own[at]));

function imageTrace(atlas, field) {
  const [[west, east], [south, north]] = [atlas.x.limits, atlas.y.limits];
  const [dx, dy] = [(east - west) / field[0].length, (north - south) / field.length];
  const cell = (row, column) => `${literal(atlas.y.ticks[row][1])}, ${literal(atlas.x.ticks[column][1])}`;
  const hover = atlas.earth
    ? { hovertemplate: whereTemplate("z") }
    : {
        hoverinfo: "text",
        text: field.map((values, row) => values.map((value, column) => `${cell(row, column)}: <b>${number(value)}</b>`)),
      };
  return {
    type: "heatmap", z: field, x0: west + dx / 2, dx, y0: south + dy / 2, dy, coloraxis: "coloraxis",
    hoverongaps: false, ...hover,
  };
}

// Signed ones grow with their strength and lie with the strongest on top, and those of exactly zero are small and grey.
function dotTraces(dots, values, { signed, limits }) {
  const valued = [...values.keys()].filter((at) => Number.isFinite(values[at]));
  const [zeros, others] = [true, false].map((zero) => valued.filter((at) => (signed && values[at] === 0) == zero));
  if (signed) others.sort((a, b) => Math.abs(values[a]) - Math.abs(values[b]));
  const [x, y] = some(dots, others);
  const [size, width] = valued.length > 2000 ? [4.5, 0.15] : valued.length > 200 ? [6.5, 0.3] : [10, 0.4];
  const color = others.map((at) => values[at]);
  const grown = (value) => size * Math.sqrt(0.35 + 1.65 * Math.min(Math.abs(value) / limits[1], 1) ** 0.5);
  const marker = {
    color, coloraxis: "coloraxis", size: signed ? color.map(grown) : size, opacity: 1, line: { width, color: FAINT },
  };
  return [
    overlay(some(dots, zeros), { mode: "markers", marker: { color: "#c3c8d0", size: 2.5 } }),
    { type: "scatter", mode: "markers", x, y, marker, hovertemplate: whereTemplate("marker.color") },
  ];
}

function earthTraces({ coast, stipple, boxes, places }, panel) {
  const traces = [overlay(coast, { mode: "lines", line: { color: INK, width: 0.7 } })];
  if (stipple) {
    const shown = [...stipple[0].keys()].filter((at) => stipple[2][panel][at]);
    const marker = { color: "black", size: 2.5, line: { color: "#ffffffa0", width: 0.5 } };
    traces.push(overlay(some(stipple.slice(0, 2), shown), { mode: "markers", marker }));
  }
  if (boxes) traces.push(overlay(boxes, { mode: "lines", line: { color: "black", width: 1.8 } }));
  if (places) {
    const marker = { symbol: "circle-open", color: "#00a152", size: places[0].length < 5 ? 17 : 10, line: { width: 2 } };
    traces.push(overlay(places, { mode: "markers", marker }));
  }
  return traces;
}

function atlasSizes({ x, y, columns, earth }, width) {
  const slant = earth ? 0 : 0.8 * labelWidth(x);
  const left = earth ? 52 : 16 + Math.max(labelWidth(y), 0.7 * slant);
  const gap = { x: 24, y: earth ? 10 : 28 + slant };
  const room = (width - left - 110 + gap.x) / columns - gap.x;
  const shape = earth && (earth.stretch * (y.limits[1] - y.limits[0])) / (x.limits[1] - x.limits[0]);
  const panelWidth = Math.min(room, earth ? 440 / shape : Math.max(260, 44 * x.ticks.length));
  const panelHeight = earth ? Math.max(panelWidth * shape, 40) : Math.max(140, 17 * y.ticks.length);
  return { width, panelWidth, panelHeight, gap, left, bottom: 32 + slant, shared: true };
}

function atlasFigure(atlas, width) {
  const { earth, scale } = atlas;
  const data = atlas.fields.flatMap((field, panel) =>
    [
      ...(earth?.dots ? dotTraces(earth.dots, field[0], scale) : [imageTrace(atlas, field)]),
      ...(earth ? earthTraces(earth, panel) : []),
    ].map((trace) => ({ ...trace, ...onPanel(panel) })),
  );
  const framed = (axis) => ({ ...axisLayout(axis), showgrid: false, mirror: true, ...(!earth && { ticks: "" }) });
  const layout = panelLayout(atlas.titles, atlas.columns, atlasSizes(atlas, width), (panel) => [
    {
      ...framed(atlas.x), ...(panel && { matches: "x" }),
      ...(earth ? { showticklabels: panel + atlas.columns >= atlas.titles.length } : { tickangle: -50 }),
    },
    framed(atlas.y),
  ]);
  const coloraxis = {
    cmin: scale.limits[0], cmax: scale.limits[1],
    colorscale: scale.colours.map((colour, at) => [at / (scale.colours.length - 1), colour]),
    colorbar: {
      title: { text: literal(scale.title), side: "right" }, thickness: 14, outlinewidth: 0, x: 1, xpad: 14,
      lenmode: "pixels", len: Math.min(layout.height - TITLE_HEIGHT - layout.margin.b + 12, 320),
      exponentformat: "power", minexponent: 5,
    },
  };
  return { data, layout: { ...layout, coloraxis, showlegend: false, plot_bgcolor: earth?.dots ? "white" : "#e4e6e9" } };
}
