// Draws the typical step that step.c describes. Text from the run is only ever set as text.
"use strict";

const KINDS = [
  ["call", "driver call"], ["wait", "wait"], ["stall", "stall"], ["work", "kernel"],
  ["copy", "copy"], ["idle", "idle: the host was busy"], ["blamed", "idle after a stall"],
];
const step = JSON.parse(document.getElementById("data").textContent);
const section = document.getElementById("timeline");
const shown = { from: 0, span: 1, pixels: 1 };  // microseconds, and a track's width
const PIXELS_PER_LETTER = 7.2, LANE_NAME_PIXELS = 160;

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function duration(us) {
  const [scale, unit] = us >= 1e6 ? [1e6, "s"] : us >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return `${Number((us / scale).toPrecision(3))} ${unit}`;
}

function fullLength() {
  return Math.max(step.now.length, step.fixed?.length ?? 0) || 1;
}

function place(element, start, end) {
  start = Math.max(start, shown.from);
  element.style.left = `${(100 * (start - shown.from)) / shown.span}%`;
  if (end) element.style.width = `${Math.min((100 * (end - start)) / shown.span, 100)}%`;
}

function describe([start, end, kind, label, count]) {
  const [name, where, source] = step.labels[label];
  const what = { idle: "GPU idle until the host got to", blamed: "GPU idle after the stall at" };
  const more = count > 1 ? ` and ${count - 1} more` : "";
  return `${duration(end - start)}: ${what[KINDS[kind][0]] ?? `${name}${more}, at`} ${where}\n${source.trim()}`;
}

function drawBox(track, box) {
  const [start, end, kind, label] = box;
  if (end < shown.from || start > shown.from + shown.span) return;
  const [name, where, , finding] = step.labels[label];
  const className = KINDS[kind][0];
  const linked = finding >= 0 && (className === "stall" || className === "blamed");
  const lead = { stall: "", blamed: "after ", idle: "before " }[className];
  const captions = lead === undefined ? [name] : [lead + where, lead + where.replace(/.*:/, "line ")];
  const room = (shown.pixels * (end - start)) / shown.span / PIXELS_PER_LETTER;
  const element = add(track, linked ? "a" : "div", className, captions.find((text) => text.length < room));
  if (linked) element.href = `#finding-${finding}`;
  element.box = box;
  place(element, start, end);
}

function addLane(card, name, className = "") {
  const lane = add(card, "div", `lane ${className}`);
  add(lane, "span", "", name);
  return add(lane, "div", "track");
}

function drawAxis(card) {
  const track = addLane(card, "", "axis");
  const power = 10 ** Math.floor(Math.log10(shown.span / 5));
  const tick = power * [1, 2, 5, 10].find((factor) => shown.span / (power * factor) <= 10);
  for (let i = Math.ceil(shown.from / tick); i * tick < shown.from + 0.96 * shown.span; i++) {
    place(add(track, "div", "", i ? duration(i * tick) : "0"), i * tick);
  }
}

function drawView(parent, id, title, view) {
  const card = add(parent, "div", "view");
  card.id = id;
  const note = view.ahead ? "; the host runs ahead, so each lane starts at its own start of the step" : "";
  add(add(card, "h3", "", `${title} `), "span", "", duration(view.length) + note);
  for (const lane of view.lanes) {
    const track = addLane(card, lane.name);
    for (const box of lane.boxes) drawBox(track, box);
  }
  drawAxis(card);
}

function draw(views) {
  views.replaceChildren();
  shown.pixels = views.clientWidth - LANE_NAME_PIXELS;
  drawView(views, "now", "Now", step.now);
  if (step.fixed) drawView(views, "predicted", "Predicted, with every stall fixed", step.fixed);
}

// Scales the span, then moves it by a share of itself.
function move(views, scale, share) {
  const middle = shown.from + shown.span * (0.5 + share);
  shown.span = Math.min(Math.max(shown.span * scale, fullLength() / 256), fullLength());
  shown.from = Math.min(Math.max(middle - shown.span / 2, 0), fullLength() - shown.span);
  draw(views);
}

function addLegend(views) {
  const legend = add(section, "div", "legend");
  for (const [className, text] of KINDS) {
    const entry = add(legend, "span");
    add(entry, "i", className);
    entry.append(text);
  }
  const buttons = add(legend, "span");
  const actions = [["+", "Zoom in", 0.5, 0], ["−", "Zoom out", 2, 0], ["←", "Earlier", 1, -0.5], ["→", "Later", 1, 0.5]];
  for (const [text, title, scale, share] of actions) {
    Object.assign(add(buttons, "button", "", text), { title, onclick: () => move(views, scale, share) });
  }
}

function addTip(views) {
  const tip = Object.assign(add(document.body, "div"), { id: "tip", hidden: true });
  views.onmouseleave = () => { tip.hidden = true; };
  views.onmousemove = (event) => {
    tip.hidden = !event.target.box;
    if (tip.hidden) return;
    tip.textContent = describe(event.target.box);
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - 580), 0)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  };
}

if (step) {
  section.hidden = false;
  shown.span = fullLength();
  const views = add(section, "div");
  draw(views);
  addLegend(views);
  addTip(views);
}
