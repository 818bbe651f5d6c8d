// Temperature, tint and strength. A slider is shown while it moves, and decided when it is let go.

import { $, act, changed, inTurn, store } from "./store.js";

const same = value => value;
// Each slider's position and typed number, from its value and back. Temperature runs in reciprocals, as the eye does.
const SCALES = {
  kelvin: { position: kelvin => -1e6 / kelvin, value: at => Math.round(-1e5 / at) * 10, step: 2, unit: 1 },
  tint: { position: same, value: same, step: 1, unit: 1 },
  strength: { position: share => 100 * share, value: at => at / 100, step: 5, unit: 100 },
};

export function showSettings(settings) {
  for (const [name, { position, unit }] of Object.entries(SCALES)) {
    if (name in (store.held ?? {})) continue;
    $(`#${name}`).value = position(settings[name]);
    if (document.activeElement !== $(`#${name}-number`)) $(`#${name}-number`).value = Math.round(settings[name] * unit);
  }
}

function hold(name, value = SCALES[name].value($(`#${name}`).valueAsNumber)) {
  if (!store.group) return;
  store.held = { ...store.held, [name]: value };
  $(`#${name}-number`).value = Math.round(value * SCALES[name].unit);
  changed();
}

let released;
export function release() {
  const { held, photo } = store;
  if (!held || held === released) return;
  released = held;
  inTurn(async () => {
    await act("adjust", { photo, ...held });
    if (store.held === held) store.held = null;
    changed();
  });
}

export function nudge(name, steps) {
  $(`#${name}`).valueAsNumber += steps * SCALES[name].step;
  hold(name);
}

for (const [name, { unit, position }] of Object.entries(SCALES)) {
  const slider = $(`#${name}`), number = $(`#${name}-number`);
  slider.addEventListener("input", () => hold(name));
  slider.addEventListener("change", release);
  slider.addEventListener("pointerup", () => setTimeout(() => { release(); slider.blur(); }));
  number.addEventListener("focus", () => number.select());
  number.addEventListener("keydown", event => { if (["Enter", "Escape"].includes(event.key)) number.blur(); });
  number.addEventListener("change", () => {
    if (Number.isNaN(number.valueAsNumber)) return;
    const value = Math.min(Math.max(number.valueAsNumber, number.min), number.max) / unit;
    slider.value = position(value);
    hold(name, value);
    release();
  });
}
