// Frames count from 1. Names and notes reach the page only as text nodes, through `make`.
"use strict";

const TRACKS_AT_A_TIME = 100;
// Okabe and Ito's colours, which colour-blind readers can tell apart.
const CLASS_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const SVG_TAGS = new Set(["svg", "path", "rect", "mask"]);

const find = (selector) => document.querySelector(selector);
const runs = JSON.parse(find("#content").textContent);
const video = find("video");
let run = null;
let frame = 1;
let markedFrame = null;
let tracksShown = TRACKS_AT_A_TIME;

function make(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const classColour = (index) => CLASS_COLOURS[index % CLASS_COLOURS.length];
const swatch = (colour) => make("span", { class: "swatch", style: `background: ${colour}` });
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const named = (className) => (/^\d+$/.test(className) ? `class ${className}` : className);
// The overlay and the plot cover frames `first` to `last`, counted from 1: the part of the video that was labelled.
const lengthOf = ({ first, last }) => last - first + 1;
const duration = (shown) => clock(lengthOf(shown) / shown.video.fps);

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

// The plot of counts

function mostInView({ counts }) {
  return counts.flatMap(({ steps }) => steps).reduce((most, [, count]) => Math.max(most, count), 1);
}

function stepLines(shown) {
  const top = mostInView(shown);
  const lines = shown.counts.map(({ steps }, index) => {
    const turns = steps.map(([from, count]) => `H${from - 1}V${top - count}`).join("");
    return make("path", { d: `M${shown.first - 1} ${top - steps[0][1]}${turns}H${shown.last}`, stroke: classColour(index) });
  });
  const viewBox = `${shown.first - 1} 0 ${lengthOf(shown)} ${top}`;
  return make("svg", { class: "steps", viewBox, preserveAspectRatio: "none" }, ...lines);
}

const leftOf = (at) => `left: ${(100 * (at - run.first + 0.5)) / lengthOf(run)}%`;
const frameAt = (share) => Math.max(run.first - 1 + Math.ceil(share * lengthOf(run)), run.first);

function drawPlot() {
  const ticks = new Set([0, 0.25, 0.5, 0.75, 1].map(frameAt));
  find("#plot").replaceChildren(
    stepLines(run),
    make("span", { class: "tick up", style: "bottom: 0" }, 0),
    make("span", { class: "tick up", style: "bottom: 100%" }, mostInView(run)),
    ...[...ticks].map((at) => make("span", { class: "tick across", style: leftOf(at) }, at)),
    ...run.questions.map((question) => make("span", { class: "doubt", style: leftOf(question.frame) }, "▲")),
    make("div", { id: "cursor" }),
  );
}

function scrub(event) {
  if (event.buttons !== 1) return;
  const { left, width } = find("#plot").getBoundingClientRect();
  find("#plot").setPointerCapture(event.pointerId);
  goTo(frameAt((event.clientX - left) / width));
}

// The player

function videoAddress(index) {
  if (runs[index].link) return runs[index].link;
  const text = atob(find(`#video-${index}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let position = 0; position < text.length; position++) bytes[position] = text.charCodeAt(position);
  return URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
}

// Stop on a frame. `boxes` are picked out on it, and `source` is the row that was clicked.
function goTo(wanted, boxes = [], source = null) {
  const at = Math.min(Math.max(Math.round(wanted), run.first), run.last);
  video.pause();
  // The middle of the frame: at its start, rounding can give the one before.
  video.currentTime = (at - run.first + 0.5) / run.video.fps;
  find(".chosen")?.classList.remove("chosen");
  source?.classList.add("chosen");
  mark(at, boxes);
  showFrame(at);
}

function mark(at, boxes) {
  const { width, height } = run.video;
  const margin = Math.max(width, height) / 60;
  const around = ([left, top, right, bottom], style = "") =>
    make("rect", {
      x: left - margin,
      y: top - margin,
      width: right - left + 2 * margin,
      height: bottom - top + 2 * margin,
      style,
    });
  const holes = boxes.map((box) => around(box, "fill: black"));
  const marks = [
    make("mask", { id: "holes" }, make("rect", { width, height, style: "fill: white" }), ...holes),
    make("rect", { class: "shade", width, height, mask: "url(#holes)" }),
    ...boxes.map((box) => around(box)),
  ];
  find("#marks").replaceChildren(...(boxes.length ? marks : []));
  markedFrame = at;
}

function showFrame(at) {
  frame = at;
  if (frame !== markedFrame) mark(frame, []);
  find("#frame").value = frame;
  find("#clock").textContent = `of ${run.video.frames} · ${clock((frame - 1) / run.video.fps)}`;
  find("#cursor").style.cssText = leftOf(frame);
  const inView = run.counts.map(({ name, steps }, index) => {
    const [, count] = steps.findLast(([from]) => from <= frame);
    return make("span", {}, swatch(classColour(index)), `${named(name)}: `, make("b", {}, count));
  });
  find("#legend").replaceChildren(make("span", { class: "faint" }, "Objects in view"), ...inView);
}

function followPlayback() {
  if (!run) return;
  const at = Math.min(Math.floor(video.currentTime * run.video.fps) + run.first, run.last);
  if (at !== frame) showFrame(at);
  if (!video.paused) requestAnimationFrame(followPlayback);
}

function playOrPause() {
  // A pause that comes before playback has started rejects the promise, and does no harm.
  if (video.paused) video.play().catch(() => {});
  else video.pause();
}

// The pixel under the pointer, for choosing a line or a zone to count at.
function showPixel(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(find("#marks").getScreenCTM().inverse());
  const isInside = event.type === "pointermove" && x >= 0 && y >= 0 && x < run.video.width && y < run.video.height;
  find("#pixel").textContent = isInside ? `x ${Math.floor(x)}, y ${Math.floor(y)}` : "";
}

function onKey(event) {
  if (!run || event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  const step = event.shiftKey ? 10 : 1;
  const actions = { " ": playOrPause, ArrowLeft: () => goTo(frame - step), ArrowRight: () => goTo(frame + step) };
  if (!(event.key in actions)) return;
  event.preventDefault();
  actions[event.key]();
}

// The lists beside the player

const warningRow = (text) => make("p", { class: "warning" }, text);

function questionRow({ frame: at, reason, boxes }) {
  const onclick = () => goTo(at, boxes, row);
  const row = make("button", { class: "question", onclick }, make("b", {}, `frame ${at}`), make("span", {}, reason));
  return row;
}

function trackRow({ id, className, colour, first, last, score, strip }) {
  const show = (thumbnail) => () => goTo(thumbnail.frame, [thumbnail.box], row);
  const thumbnails = strip.map((thumbnail) =>
    make(
      "button",
      { title: `frame ${thumbnail.frame}`, onclick: show(thumbnail) },
      make("img", { src: `data:image/jpeg;base64,${thumbnail.jpeg}`, alt: `${id} on frame ${thumbnail.frame}` }),
    ),
  );
  const facts = ` · ${named(className)} · frames ${first}–${last} · score ${score.toFixed(2)}`;
  const words = [make("b", {}, id), make("span", { class: "faint" }, facts)];
  const title = make("button", { onclick: show(strip[0]) }, swatch(colour), ...words);
  const row = make("div", { class: "track" }, title, make("div", { class: "strip" }, ...thumbnails));
  return row;
}

function listTracks(count = TRACKS_AT_A_TIME) {
  const words = find("#filter").value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const fits = (track, word) =>
    /^\d+$/.test(word) ? track.id === Number(word) : track.className.toLowerCase().includes(word);
  const key = { id: (t) => t.id, score: (t) => t.score, length: (t) => t.last - t.first }[find("#order").value];
  const tracks = run.tracks
    .filter((track) => !words.length || words.some((word) => fits(track, word)))
    .sort((a, b) => key(a) - key(b));
  find("#tracks").replaceChildren(...orNone(tracks.slice(0, count).map(trackRow)));
  find("#more").hidden = tracks.length <= count;
  find("#more").textContent = `Show more (${tracks.length - count} left)`;
  tracksShown = count;
}

const orNone = (rows) => (rows.length ? rows : [make("span", { class: "faint" }, "None.")]);

// The two views

function showRun(index) {
  const [{ width, height }, frames] = [run.video, lengthOf(run)];
  document.title = `${run.name} · POPCat`;
  find("#name").textContent = run.name;
  find("#facts").textContent =
    `score ${run.score.toFixed(2)} · ${counted(run.tracks.length, "track")} · ${counted(frames, "frame")} · ${width}×${height}`;
  find("nav").hidden = runs.length === 1;
  find("#next").hidden = index === runs.length - 1;
  find("#next").href = `#${index + 2}`;
  find("#marks").setAttribute("viewBox", `0 0 ${width} ${height}`);
  find("#warnings").replaceChildren(...run.warnings.map(warningRow));
  find("#questions").replaceChildren(...orNone(run.questions.map(questionRow)));
  find("#notes").replaceChildren(...run.notes.map((note) => make("li", {}, note)));
  find("#notes-title").hidden = !run.notes.length;
  find("#filter").value = "";
  find("#trouble").hidden = true;
  find("aside").scrollTop = 0;
  listTracks();
  drawPlot();
  URL.revokeObjectURL(video.src);
  video.src = videoAddress(index);
  goTo(run.first);
}

function overviewRow(shown, index) {
  const address = `#${index + 1}`;
  const [first, ...others] = shown.questions;
  const more = others.length ? ` (+${others.length} more)` : "";
  return make(
    "tr",
    { onclick: () => (location.hash = address) },
    make("td", {}, make("a", { href: address }, shown.name)),
    ...[shown.score.toFixed(2), shown.tracks.length, duration(shown)].map((text) => make("td", { class: "number" }, text)),
    make("td", {}, stepLines(shown)),
    make("td", {}, ...shown.warnings.slice(0, 1).map(warningRow), first ? `frame ${first.frame}: ${first.reason}${more}` : ""),
  );
}

function route() {
  const index = runs.length === 1 ? 0 : Number(location.hash.slice(1)) - 1;
  video.pause();
  run = runs[index] ?? null;
  find("#overview").hidden = Boolean(run);
  find("#run").hidden = !run;
  if (run) showRun(index);
  else document.title = `${runs.length} videos · POPCat`;
}

function showTrouble() {
  find("#trouble").hidden = false;
  find("#trouble").textContent = run?.link
    ? `This video was too large to be part of the page, and cannot be played from ${decodeURIComponent(run.link)}.`
    : "This browser cannot play H.264 video.";
}

find("#overview h1").textContent = `${runs.length} videos, lowest score first`;
find("tbody").replaceChildren(...runs.map(overviewRow));
video.onclick = find("#play").onclick = playOrPause;
video.onplay = video.onpause = video.onemptied = () => {
  find("#play").textContent = video.paused ? "Play" : "Pause";
  followPlayback();
};
video.onpointermove = video.onpointerleave = showPixel;
video.onerror = showTrouble;
find("#back").onclick = () => goTo(frame - 1);
find("#forward").onclick = () => goTo(frame + 1);
find("#frame").onfocus = () => video.pause();
find("#frame").onchange = (event) => goTo(Number(event.target.value) || frame);
find("#speed").onchange = (event) => (video.defaultPlaybackRate = video.playbackRate = Number(event.target.value));
find("#plot").onpointerdown = find("#plot").onpointermove = scrub;
find("#filter").oninput = find("#order").onchange = () => listTracks();
find("#more").onclick = () => listTracks(tracksShown + TRACKS_AT_A_TIME);
document.onkeydown = onKey;
window.onhashchange = route;
route();
