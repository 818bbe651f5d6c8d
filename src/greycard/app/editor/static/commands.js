// Everything that the user can do, with its key. The buttons and the list of keys are made from this table.

import { selectUpTo } from "./lists.js";
import { nudge, release } from "./sliders.js";
import { click, moveAim, view } from "./stage.js";
import { $, act, changed, counted, element, inTurn, offered, say, select, store } from "./store.js";
import { openWriting } from "./writing.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SLIDERS = ["kelvin", "tint", "strength"];
const within = (list, at) => list[Math.min(Math.max(at, 0), list.length - 1)];

function next() {
  const group = offered() ?? store.state.groups.slice(store.place + 1).find(each => !each.verdict);
  say(group ? "" : "No other group needs a look. C writes the copies.");
  if (group) select(group.photos[0]);
}

function arm(tool) {
  store.tool = store.tool === tool ? null : tool;
  const what = tool === "grey" ? "something grey or white" : "a face";
  say(store.tool ? `Click ${what}. Shift-click adds another. Esc puts the tool away.` : "");
}

async function split(photos) {
  await act("split", { photos });
  say(`${counted(photos.length, "photo")} now in a group of their own.`.replace(/^(1 .*)their/, "$1its"));
}

async function join(other) {
  store.joining = null;
  say("");
  await act("join", { other });
}

function startJoining() {
  const others = store.state.groups.filter(group => group !== store.group && group.raw === store.group.raw);
  // The likeliest is the group of the photo that comes just before.
  const earlier = others.flatMap(group => group.photos).filter(photo => photo < store.group.photos[0]);
  store.joining = earlier.length ? earlier.reduce((a, b) => Math.max(a, b)) : others[0]?.photos[0] ?? null;
  if (store.joining === null) say("There is no other group of this kind.");
  else say("Join to which group? Click it, or choose with ↑ ↓ and press Enter. Esc cancels.", true);
}

async function step(action) {
  const photo = await act(action);
  if (photo !== null && store.homes.get(photo) !== store.place) select(photo);
}

function move([across, down], extend) {
  const { groups } = store.state;
  if (store.joining !== null) store.joining = within(groups, store.homes.get(store.joining) + down).photos[0];
  else if (down) select(within(groups, store.place + down).photos[0]);
  else (extend ? selectUpTo : select)(within(store.group.photos, store.group.photos.indexOf(store.photo) + across));
}

async function switchIntent() {
  const { intent } = await (await fetch(`photos/${store.photo}`)).json();
  await act("intent", { intent: intent === "natural" ? "neutral" : "natural" });
}

async function switchMixed() {
  view.map = !view.single;
  await act("mixed", { mixed: !store.group.mixed });
}

function switchMap() {
  if (store.group.mixed) view.map = !view.map;
  else say("The map is for mixed light, which M switches on.");
}

/** Go to the next group that has a photo with mixed light, and to that photo. */
function nextMixed() {
  const { groups } = store.state, order = [...groups.slice(store.place + 1), ...groups.slice(0, store.place + 1)];
  const photo = order.flatMap(group => group.photos).find(each => store.mixedLight.has(each));
  if (photo === undefined) say("No photo seems to have mixed light.");
  else select(photo);
}

const COMMANDS = {
  accept: ["Enter", "Accept, and go on", async () => {
    if (store.joining !== null) return join(store.joining);
    if (!store.group.verdict) await act("accept");
    next();
  }],
  original: ["O", "Keep the originals, or stop keeping them", () => act(store.group.verdict === "original" ? "accept" : "original")],
  next: ["N", "Go to the largest group that needs a look", next],
  reset: ["R", "Reset the group to its estimate", () => act("reset")],
  grey: ["G", "Click something grey", () => arm("grey")],
  skin: ["F", "Click a face", () => arm("skin")],
  sample: ["Space", "Click where the aim is", () => (view.aim && store.tool ? click(store.photo, view.aim, false) : moveAim(0, 0))],
  intent: ["I", "Natural keeps wanted colour; neutral removes it", switchIntent],
  mixed: ["M", "Mixed light: give each part of a photo its own", switchMixed],
  nextMixed: ["Shift M", "Go to the next group with mixed light", nextMixed],
  map: ["L", "The map of the lights, in place of the original", switchMap],
  split: ["S", "Split off the selected photos", () => split([...store.selected])],
  splitRest: ["Shift S", "Split off this photo and those after it", () => split(store.group.photos.filter(photo => photo >= store.photo))],
  join: ["J", "Join to another group; Shift-click one to pull it in", startJoining],
  view: ["V", "Side by side, or one large picture", () => { Object.assign(view, { single: !view.single, map: false }); }],
  undo: ["Z", "Undo; Ctrl Z too", () => step("undo")],
  redo: ["Shift Z", "Redo", () => step("redo")],
  copies: ["C", "Write copies", () => openWriting("copies")],
  sidecars: ["X", "Write sidecars", () => (store.shoot.editors.length ? openWriting("sidecars") : say("Sidecars are for raw files."))],
  unread: ["U", "List the photos that were not read", () => $("#failed").showModal()],
  save: ["T", "Try again to save", () => act("save")],
  help: ["?", "This list", () => $("#help").showModal()],
  cancel: ["Escape", "Put the tool away", () => { Object.assign(store, { tool: null, joining: null }); say(""); }],
};
const OTHER_KEYS = [
  ["← →", "Photo; with Shift, select several"], ["↑ ↓", "Group"], ["1 2", "Cooler, warmer; Shift for large steps"],
  ["3 4", "Greener, more magenta"], ["5 6", "Weaker, stronger"], ["B", "Hold to see the original"], ["Alt Arrows", "Aim a click"],
];
const NEED_NO_PHOTO = ["unread", "help", "save"];

function run(name, command = COMMANDS[name][2]) {
  release();
  inTurn(async () => {
    if (store.group || NEED_NO_PHOTO.includes(name)) await command();
    changed();
  });
}

const keys = words => words.split(" ").map(key => element("kbd", {}, key.replace("Escape", "Esc")));

for (const [key, meaning] of [...OTHER_KEYS, ...Object.values(COMMANDS)]) {
  $("#help dl").append(element("dt", {}, ...keys(key)), element("dd", {}, meaning));
}

for (const button of document.querySelectorAll("[data-do]")) {
  const [key, meaning] = COMMANDS[button.dataset.do];
  button.title = meaning;
  button.append(...keys(key.replace("Shift ", "⇧")));
  button.addEventListener("click", event => {
    if (event.detail) button.blur(); // Or Enter would press it again.
    run(button.dataset.do);
  });
}

$("#groups").addEventListener("click", event => {
  const photo = Number(event.target.closest(".row")?.dataset.photo);
  if (Number.isNaN(photo)) return;
  if (event.shiftKey) run("pull", () => act("join", { photo, other: store.photo }));
  else run("go", () => (store.joining === null ? select(photo) : join(photo)));
});

function peek(peeking) {
  view.peeking = peeking;
  changed();
}

/** Do what a key means, and return false if it means nothing here. */
function press({ key, code, shiftKey, altKey, ctrlKey, metaKey, repeat }) {
  const name = key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key;
  const digit = Number(/^Digit([1-6])$/.exec(code)?.[1]), far = shiftKey ? 5 : 1;
  if ((ctrlKey || metaKey) && name !== "Z") return false;
  if (ARROWS[key]) return run("move", () => (altKey ? moveAim(...ARROWS[key].map(by => by * far / 100)) : move(ARROWS[key], shiftKey)));
  if (altKey) return false;
  if (digit) return nudge(SLIDERS[(digit - 1) >> 1], digit % 2 ? -far : far);
  if (name === "B") return peek(true);
  const named = wanted => Object.keys(COMMANDS).find(each => COMMANDS[each][0] === wanted);
  const command = (shiftKey && named(`Shift ${name}`)) || named(name);
  if (!command) return false;
  if (!repeat) run(command);
}

addEventListener("keydown", event => {
  const { target, key } = event;
  const isOwn = target.matches("[type=number]") || (target.matches("[type=range]") && key in ARROWS)
    || (target.matches("button, a") && [" ", "Enter"].includes(key));
  if (!isOwn && !$("dialog[open]") && press(event) !== false) event.preventDefault();
});
addEventListener("keyup", event => {
  if (event.code.startsWith("Digit")) release();
  if (event.key.toUpperCase() === "B") peek(false);
});
addEventListener("blur", () => { release(); peek(false); });
