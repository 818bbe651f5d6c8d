// The large before and after, and the clicks on them.

import { $, act, ask, changed, counted, element, inTurn, offered, onChange, say, store } from "./store.js";

const GAP = 8;
const HELD_SIDE = 896, HELD_SLOW_SIDE = 640; // A moving slider is followed at no more than this size.
const stage = $("#stage");
export const view = { single: false, peeking: false, map: true, aim: null, clicks: [] };
let aspect = 3 / 2, side = 0, warmed;

/** A picture that asks for one address at a time, and then for the latest that is wanted. */
function pane(figure) {
  let wanted, shown, busy = false;

  async function load() {
    busy = true;
    while (shown !== wanted.address) {
      const { address, photo } = wanted, old = $("img", figure);
      try {
        const next = element("img", { alt: old.alt, draggable: false, src: address });
        await next.decode().catch(async error => { await ask(address); throw error; }); // Only a fetch tells the cause.
        old.replaceWith(next);
        Object.assign(figure.dataset, { photo, address });
        if (photo === store.photo) aspect = next.naturalWidth / next.naturalHeight;
        $("#empty").hidden = true;
      } catch (error) {
        if (photo === store.photo && !store.offline) Object.assign($("#empty"), { hidden: false, textContent: error.message });
      }
      shown = address;
      draw();
    }
    busy = false;
    warmNext();
  }

  return (address, photo) => {
    wanted = { address, photo };
    figure.classList.toggle("waiting", figure.dataset.photo !== String(photo));
    if (!busy && shown !== address) load();
  };
}

const before = pane($("#before")), after = pane($("#after"));

/** Have the server read the photo that Enter leads to. */
function warmNext() {
  const next = (offered() ?? store.state.groups[store.place + 1])?.photos[0];
  if (next === undefined || next === warmed || store.state.read !== null || $("figure.waiting:not([hidden])")) return;
  warmed = next;
  ask(`photos/${next}/before?side=${side}`).catch(() => {});
}

function arrange() {
  const [width, height] = [stage.clientWidth - 2 * GAP, stage.clientHeight - 2 * GAP];
  const fit = (across, down) => Math.max(Math.min(across, down * aspect), 16);
  const beside = fit((width - GAP) / 2, height), stacked = fit(width, (height - GAP) / 2);
  const shown = view.single ? fit(width, height) : Math.max(beside, stacked);
  stage.classList.toggle("stacked", stacked > beside);
  for (const figure of stage.querySelectorAll("figure")) {
    Object.assign(figure.style, { width: `${Math.floor(shown)}px`, height: `${Math.floor(shown / aspect)}px` });
  }
  side = Math.ceil(Math.max(shown, shown / aspect) * devicePixelRatio / 128) * 128;
}

export function drawPins() {
  for (const pins of stage.querySelectorAll(".pins")) {
    pins.replaceChildren(...[...view.clicks, ...(store.tool && view.aim ? [view.aim] : [])].map(({ kind, x, y }) => {
      const pin = element("i", { className: `pin ${kind ?? "aim"}` });
      Object.assign(pin.style, { left: `${100 * x}%`, top: `${100 * y}%` });
      return pin;
    }));
  }
}

function draw() {
  const { photo, group, held, state } = store;
  const mapped = Boolean(group?.mixed) && view.map && !(view.single && view.peeking);
  $("#before").hidden = !group || (view.single && !(view.peeking || mapped));
  $("#after").hidden = !group || (view.single && (view.peeking || mapped));
  $("#lights").hidden = !mapped;
  if (!group) {
    if (state.read === null) $("#empty").textContent = "None of the photos could be read.";
    return;
  }
  arrange();
  stage.classList.toggle("armed", store.tool !== null);
  const heldSide = group.raw || group.mixed ? HELD_SLOW_SIDE : HELD_SIDE;
  const look = new URLSearchParams({ look: group.look, side, ...(held && { side: Math.min(side, heldSide), ...held }) });
  after(view.peeking && !view.single ? `photos/${photo}/before?side=${side}` : `photos/${photo}/after?${look}`, photo);
  before(`photos/${photo}/${mapped ? `map?look=${group.look}&` : "before?"}side=${side}`, photo);
  $("#before figcaption").textContent = mapped ? "Lights" : "Before";
  $("#after figcaption").textContent = view.peeking ? "Before" : "After";
  drawPins();
}

export async function click(photo, { x, y }, add, kind = store.tool) {
  const remarks = await act("click", { photo, kind, x, y, add });
  const count = store.group.photos.length, next = offered();
  const done = count > 1 ? `All ${counted(count, "photo")} follow.` : "Done.";
  if (remarks.length) say("That spot is noisy or not of one colour: check the result, or Shift-click to add another.");
  else say(next ? `${done} Enter leads to the next that needs a look, with ${counted(next.photos.length, "photo")}.` : done);
}

stage.addEventListener("click", event => {
  const figure = event.target.closest("figure");
  if (!figure || figure.classList.contains("waiting")) return;
  if (!store.tool) return say("Press G to click something grey, or F to click a face.");
  const box = figure.getBoundingClientRect(), { photo, tool } = store, within = value => Math.min(Math.max(value, 0), 1);
  const point = { x: within((event.clientX - box.left) / box.width), y: within((event.clientY - box.top) / box.height) };
  view.aim = null;
  inTurn(() => click(photo, point, event.shiftKey, tool));
});

export function moveAim(across, down) {
  const { x, y } = view.aim ?? { x: 0.5, y: 0.5 }, within = value => Math.min(Math.max(value, 0), 1);
  view.aim = { x: within(x + across), y: within(y + down * aspect) };
  store.tool ??= "grey";
  changed();
}

new ResizeObserver(draw).observe(stage);
onChange(draw);
