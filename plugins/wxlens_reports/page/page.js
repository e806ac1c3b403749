// Selectors, tables and the scorecard. A chart is drawn when it comes into view.
"use strict";

// Choosing one of these in a chart chooses it in every chart that has it.
const LINKED = ["variable", "region", "group", "lead"];

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const { style, ...others } = properties;
  const made = Object.assign(document.createElement(tag), others);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

const dagger = (item, at) => (item.in_training?.[at] ? "†" : "");

function numbersTable({ corner, labels, entries, wide }) {
  const cell = (entry, at) =>
    element("td", {}, number(entry.value[at]), dagger(entry, at),
      element("small", {}, interval(entry.low, entry.high, at)));
  const heading = (text) => element("th", {}, text);
  const rows = [
    [corner, ...entries.map((entry) => entry.name)].map(heading),
    ...labels.map((label, at) => [heading(label), ...entries.map((entry) => cell(entry, at))]),
  ];
  const shown = wide ? rows[0].map((_, column) => rows.map((row) => row[column])) : rows;
  return element("table", {}, ...shown.map((row) => element("tr", {}, ...row)));
}

function scorecard(card, caption) {
  const cell = (row, at) => {
    const [background, color] = Number.isNaN(row.percent[at]) ? [] : card.shades[row.shade[at]];
    const className = row.significant[at] ? "significant" : "";
    const text = percent(row.percent[at]) + (className && "*") + dagger(row, at);
    return element("td", { className, style: { background, color } }, text);
  };
  const blocks = card.blocks.flatMap((block) => [
    element("tr", { className: "block" }, element("th", { colSpan: card.columns.length + 1 },
      element("span", { className: "swatch", style: { background: block.colour } }),
      block.forecast,
      element("span", { className: "failed" }, block.failed),
    )),
    ...block.rows.map((row) =>
      element("tr", {}, element("th", {}, row.variable), ...card.columns.map((_, at) => cell(row, at))),
    ),
  ]);
  const header = element("tr", {}, ...["", ...card.columns].map((label) => element("th", {}, label)));
  const shades = card.shades.map(([background], at) =>
    element("i", { style: { background } }, element("span", {}, card.steps[at] ?? "")),
  );
  return [
    element("table", { className: "card" }, element("caption", {}, caption), header, ...blocks),
    element("div", { className: "scale" }, "worse", element("div", {}, ...shades), "better"),
    element("p", { className: "key" }, card.key),
  ];
}

class ChartView {
  constructor(root) {
    this.root = root;
    this.chart = charts[root.dataset.chart];
    this.sheets = new Map(this.chart.sheets);
    this.chosen = {};
    this.stale = true;
    const pictures = [...this.sheets.values()].map((sheet) => sheet.picture);
    const isBroad = ({ picture, tables }) =>
      picture
        ? picture.kind === "atlas" || picture.columns > (picture.sideways ? 1 : 2)
        : tables.some((table) => table.entries.length > 3);
    root.classList.toggle("broad", [...this.sheets.values()].some(isBroad));
    root.classList.toggle("listing", pictures.every((own) => !own));
    this.find("details").addEventListener("toggle", () => this.showTables());
    this.settle();
  }

  find(query) {
    return this.root.querySelector(query);
  }

  // Keeps the labels chosen so far where the sheet has them, and shows its selectors.
  settle() {
    const position = ({ name, labels, default: first }) =>
      labels.includes(this.chosen[name]) ? labels.indexOf(this.chosen[name]) : first;
    const name = this.chart.switch;
    const switcher = { name, title: name, labels: [...this.sheets.keys()], default: 0 };
    const sheet = this.sheets.get(switcher.labels[position(switcher)]);
    const selectors = [switcher, ...sheet.selectors];
    this.choice = Object.fromEntries(selectors.map((selector) => [selector.name, position(selector)]));
    if (sheet !== this.sheet) {
      const focused = this.root.contains(document.activeElement) && document.activeElement.name;
      const offered = selectors.filter((selector) => selector.labels.length > 1);
      this.find(".selectors").replaceChildren(...offered.map((selector) => this.control(selector)));
      if (focused) this.find(`select[name=${CSS.escape(focused)}]`)?.focus();
    }
    for (const select of this.root.querySelectorAll("select")) select.selectedIndex = this.choice[select.name];
    this.sheet = sheet;
    this.stale = true;
  }

  control({ name, title, labels }) {
    const onchange = ({ target }) => {
      for (const view of LINKED.includes(name) ? views : [this]) view.choose(name, labels[target.selectedIndex]);
    };
    const options = labels.map((label) => new Option(label));
    return element("label", {}, title, element("select", { name, onchange }, ...options));
  }

  choose(name, label) {
    if (name === this.chart.switch && !this.sheets.has(label)) return;
    this.chosen[name] = label;
    this.settle();
    if (this.visible) this.draw();
  }

  draw() {
    if (!this.stale) return;
    this.stale = false;
    const sheet = (this.picked = pick(this.sheet, this.choice));
    const subtitle = sheet.selectors
      .filter(({ name, labels }) => labels[this.choice[name]])
      .map(({ name, labels, captions }) => captions[this.choice[name]] ?? labels[this.choice[name]])
      .join(" · ");
    const { picture, title } = sheet;
    const frame = this.find(".picture");
    if (picture?.kind === "card") {
      const caption = [title, subtitle, document.body.dataset.simulated.toLowerCase()];
      frame.replaceChildren(...scorecard(picture, caption.filter(Boolean).join(" · ")));
    } else if (picture) {
      drawFigure(frame, picture, title, subtitle);
    }
    const facts = [picture ? "" : subtitle, basis(sheet), sheet.remark];
    this.find(".basis").textContent = facts.filter(Boolean).join(" · ");
    const details = this.find("details");
    details.hidden = !sheet.tables.length;
    if (!picture) Object.assign(details, { open: true, className: "only" });
    this.showTables();
  }

  showTables() {
    if (this.picked && this.find("details").open) {
      this.find(".tables").replaceChildren(...this.picked.tables.map(numbersTable));
    }
  }
}

const views = [...document.querySelectorAll(".chart")].map((root) => new ChartView(root));

const watcher = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      const view = views[target.dataset.chart];
      view.visible = isIntersecting;
      if (isIntersecting) view.draw();
    }
  },
  { rootMargin: "300px" },
);
for (const view of views) watcher.observe(view.root);

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => {
    for (const view of views) {
      view.stale = true;
      if (view.visible) view.draw();
    }
  }, 150);
});
addEventListener("beforeprint", () => views.forEach((view) => view.draw()));
