// Draws the typical step that step.c describes. Text from the run is only ever set as text.
"use strict";

const KINDS = {
  call: "driver call", wait: "wait", work: "kernel", copy: "copy", stall: "stall", "input-wait": "input-wait",
  "host-work": "host-work", "launch-bound": "launch-bound", recompile: "recompile", "gc-pause": "gc-pause",
  straggler: "straggler",
  unexplained: "unexplained",
};
const typical = JSON.parse(document.getElementById("data").textContent);
let step = typical;  // the one that is drawn
const section = document.getElementById("timeline");
const shown = { from: 0, span: 1 };  // microseconds
const tracks = [];  // in reading order; each has its lane, and the index of its current box
const PIXELS_PER_LETTER = 7.2, PIXELS_PER_TICK = 90, LEAST_DRAG = 6, MOST_ZOOM = 1024;
let tip;

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function duration(us, digits = 3) {
  const [scale, unit] = us >= 1e6 ? [1e6, "s"] : us >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return `${Number((us / scale).toPrecision(digits))} ${unit}`;
}

function fullLength() {
  return Math.max(step.now.length, step.fixed?.length ?? 0) || 1;
}

function place(element, start, end) {
  start = Math.max(start, shown.from);
  element.style.left = `${(100 * (start - shown.from)) / shown.span}%`;
  if (end) element.style.width = `${Math.min((100 * (end - start)) / shown.span, 100)}%`;
}

function describe([start, end, , label, count], lane) {
  const [name, where, source] = step.labels[label];
  const more = count > 1 ? ` and ${count - 1} more` : "";
  const what = `${lane.idle ? "GPU idle, " : ""}${name}${more}${where && `, at ${where}`}`;
  return `${duration(end - start)}: ${what}\n${source.trim()}`.trim();
}

function showTip(text, x, y) {
  tip.hidden = false;
  tip.textContent = text;
  tip.style.left = `${Math.max(Math.min(x + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${y + 16}px`;
}

function drawBoxes(track) {
  const pixels = track.clientWidth;
  track.replaceChildren();
  track.lane.boxes.forEach((box, index) => {
    const [start, end, kind, label] = box;
    if (end < shown.from || start > shown.from + shown.span) return;
    const [name, where, , finding] = step.labels[label];
    const isCause = !["call", "wait", "work", "copy"].includes(kind);
    const short = `${name.split(":")[0]} ${where.replace(/.*\//, "")}`;
    const captions = isCause ? [short, where.replace(/.*:/, "line ")] : [name];
    const room = (pixels * (Math.min(end, shown.from + shown.span) - Math.max(start, shown.from))) / shown.span;
    const caption = captions.find((text) => text.length * PIXELS_PER_LETTER < room);
    const element = add(track, finding >= 0 ? "a" : "div", kind, caption);
    if (finding >= 0) Object.assign(element, { href: `#finding-${finding}`, tabIndex: -1, draggable: false });
    element.classList.toggle("current", index === track.current);
    element.box = box;
    place(element, start, end);
  });
}

// A tick is drawn only where its text has room.
function drawAxis(track) {
  const pixels = track.clientWidth, least = (shown.span * PIXELS_PER_TICK) / Math.max(pixels, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const tick = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
  track.replaceChildren();
  for (let i = Math.ceil(shown.from / tick); i * tick < shown.from + shown.span; i++) {
    const text = i ? duration(i * tick, 8) : "0";
    const room = (pixels * (shown.from + shown.span - i * tick)) / shown.span;
    if (text.length * PIXELS_PER_LETTER < room) place(add(track, "div", "", text), i * tick);
  }
}

function draw() {
  tracks.forEach(drawBoxes);
  section.querySelectorAll(".axis .track").forEach(drawAxis);
}

function show(from, span) {
  shown.span = Math.min(Math.max(span, fullLength() / MOST_ZOOM), fullLength());
  shown.from = Math.min(Math.max(from, 0), fullLength() - shown.span);
  draw();
}

// Keeps the time `around` where it is.
function zoom(scale, around = shown.from + shown.span / 2) {
  const span = Math.max(shown.span * scale, fullLength() / MOST_ZOOM);
  show(around - ((around - shown.from) * span) / shown.span, span);
}

function select(track, index) {
  const box = track.lane.boxes[Math.min(Math.max(index, 0), track.lane.boxes.length - 1)];
  if (!box) return;
  track.current = track.lane.boxes.indexOf(box);
  const inView = box[1] > shown.from && box[0] < shown.from + shown.span;
  inView ? drawBoxes(track) : show((box[0] + box[1] - shown.span) / 2, shown.span);
  const { left, bottom } = track.querySelector(".current").getBoundingClientRect();
  showTip(describe(box, track.lane), left - 12, bottom - 12);
}

function longestBox({ boxes }) {
  return boxes.reduce((best, box, i) => (box[1] - box[0] > boxes[best][1] - boxes[best][0] ? i : best), 0);
}

function onKey(event) {
  const track = event.target, box = track.lane.boxes[track.current];
  const middle = box && (box[0] + box[1]) / 2;
  const action = {
    ArrowLeft: () => select(track, track.current - 1),
    ArrowRight: () => select(track, track.current + 1),
    Home: () => select(track, 0),
    End: () => select(track, Infinity),
    ArrowUp: () => tracks[tracks.indexOf(track) - 1]?.focus(),
    ArrowDown: () => tracks[tracks.indexOf(track) + 1]?.focus(),
    Enter: () => track.querySelector("a.current")?.click(),
    Escape: () => { tip.hidden = true; },
    "+": () => zoom(0.5, middle), "=": () => zoom(0.5, middle), "-": () => zoom(2, middle),
    0: () => show(0, Infinity),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function timeAt(x) {
  const { left, width } = tracks[0].getBoundingClientRect();
  return shown.from + shown.span * Math.min(Math.max((x - left) / width, 0), 1);
}

function addPointer(views) {
  const band = Object.assign(add(views, "div"), { id: "band", hidden: true });
  let pressed = null, dragged = false;
  views.onpointerdown = (event) => {
    pressed = event.button === 0 && event.target.closest(".track") ? event.clientX : null;
    dragged = false;
  };
  views.onpointermove = (event) => {
    dragged ||= pressed !== null && Math.abs(event.clientX - pressed) > LEAST_DRAG;
    band.hidden = pressed === null || !dragged;
    band.style.left = `${Math.min(pressed, event.clientX) - views.getBoundingClientRect().left}px`;
    band.style.width = `${Math.abs(event.clientX - pressed)}px`;
    tip.hidden = true;
    const { box, parentNode } = event.target;
    if (box && band.hidden) showTip(describe(box, parentNode.lane), event.clientX, event.clientY);
  };
  views.onpointerleave = () => { tip.hidden = true; };
  addEventListener("pointerup", (event) => {
    const [from, to] = [timeAt(pressed), timeAt(event.clientX)].sort((a, b) => a - b);
    if (pressed !== null && dragged) show(from, to - from);
    pressed = null;
    band.hidden = true;
  });
  views.onclick = (event) => { if (dragged && event.detail) event.preventDefault(); };
  views.ondblclick = () => show(0, Infinity);
  // With the whole step in view, scrolling down moves the page as usual.
  views.addEventListener("wheel", (event) => {
    if (!event.target.closest(".track") || (event.deltaY > 0 && shown.span >= fullLength())) return;
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) show(shown.from + (shown.span * event.deltaX) / 500, shown.span);
    else zoom(event.deltaY < 0 ? 0.8 : 1.25, timeAt(event.clientX));
  }, { passive: false });
}

function addLane(card, name, className = "") {
  const lane = add(card, "div", `lane ${className}`);
  add(lane, "span", "", name);
  return add(lane, "div", "track");
}

function addView(parent, id, title, view) {
  const card = Object.assign(add(parent, "div", "view card"), { id });
  const note = view.ahead ? "; the host runs ahead, so each lane starts at its own start of the step" : "";
  add(add(card, "h3", "", `${title} `), "span", "", duration(view.length) + note);
  for (const lane of view.lanes) {
    const track = Object.assign(addLane(card, lane.name, lane.idle ? "gaps" : ""), {
      lane, current: longestBox(lane), tabIndex: 0, role: "group", ariaLabel: `${title}, ${lane.name}`, onkeydown: onKey,
      onfocus: () => track.matches(":focus-visible") && select(track, track.current),
      onblur: () => { tip.hidden = true; },
    });
    tracks.push(track);
  }
  addLane(card, "", "axis");
}

function addLegend() {
  const legend = add(section, "div", "legend");
  const used = new Set(tracks.flatMap((track) => track.lane.boxes.map((box) => box[2])));
  for (const [className, text] of Object.entries(KINDS).filter(([kind]) => used.has(kind))) {
    const entry = add(legend, "span");
    add(entry, "i", className);
    entry.append(text);
  }
  const buttons = add(legend, "span");
  const pan = (share) => () => show(shown.from + shown.span * share, shown.span);
  const actions = [["+", "Zoom in", () => zoom(0.5)], ["−", "Zoom out", () => zoom(2)], ["←", "Earlier", pan(-0.5)], ["→", "Later", pan(0.5)]];
  for (const [text, title, onclick] of actions) Object.assign(add(buttons, "button", "", text), { title, ariaLabel: title, onclick });
  add(section, "p", "caption", "Drag or scroll to zoom; double-click for the whole step. In a lane: arrow keys, + − 0, and Enter for the finding.");
}

function addChooser() {
  const chooser = Object.assign(add(section, "select"), { ariaLabel: "Which step to draw" });
  const choices = [{ ...typical, title: "a typical step" }, ...typical.landmarks];
  for (const { title } of choices) add(chooser, "option", "", title);
  chooser.onchange = () => {
    step = { labels: typical.labels, ...choices[chooser.selectedIndex] };
    while (chooser.nextSibling) chooser.nextSibling.remove();
    tracks.length = 0;
    addStep();
  };
  section.querySelector("h2").textContent = "Steps in detail";
}

function addStep() {
  const views = add(section, "div", "views");
  addView(views, "now", "Now", step.now);
  if (step.fixed) addView(views, "predicted", "Predicted, with every fix", step.fixed);
  addLegend();
  addPointer(views);
  show(0, Infinity);
}

if (step) {
  section.hidden = false;
  tip = Object.assign(add(document.body, "div"), { id: "tip", hidden: true, role: "status" });
  if (typical.landmarks.length) addChooser();
  addStep();
  addEventListener("resize", draw);
}
