// What the page knows, and its one way to the server. All colour is worked out there.

export const $ = (selector, within = document) => within.querySelector(selector);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Make an element. Text is only ever set as text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const store = {
  shoot: null,
  state: { revision: -1, groups: [], mixedLight: [], failed: [], read: 0, steps: [0, 0], export: null },
  homes: new Map(), // A photo's number to its group's place in the list.
  mixedLight: new Set(), // The photos that seem to have more than one light.
  photo: null,
  selected: new Set(),
  tool: null, // "grey" or "skin"
  joining: null, // A photo of the group that would be joined.
  held: null, // The values of sliders that are still being moved.
  offline: false,
  get place() { return this.homes.get(this.photo); },
  get group() { return this.state.groups[this.place]; },
};

const listeners = [];
export const onChange = listener => listeners.push(listener);
export const changed = () => listeners.forEach(listener => listener());

export function select(photo, selected = [photo]) {
  Object.assign(store, { photo, selected: new Set(selected), held: null });
  changed();
}

export const needsLook = group => Boolean(group.doubt) && !group.verdict;

/** The other doubtful group with the most photos, which is the first of them in the list. */
export const offered = () => store.state.groups.find(group => needsLook(group) && group !== store.group);

let fading;
export function say(words, lasting = false) {
  Object.assign($("#message"), { textContent: words, hidden: !words });
  clearTimeout(fading);
  if (!lasting) fading = setTimeout(() => { $("#message").hidden = true; }, 5000);
}

export async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function take(answer) {
  const isNew = answer.revision > store.state.revision;
  const differs = isNew || store.offline || JSON.stringify(answer.export) !== JSON.stringify(store.state.export);
  store.offline = false;
  Object.assign(store.state, isNew ? answer : { export: answer.export });
  if (isNew) {
    store.homes = new Map(answer.groups.flatMap((group, place) => group.photos.map(photo => [photo, place])));
    store.mixedLight = new Set(answer.mixedLight);
    if (!store.group && answer.groups.length) return select(answer.groups[0].photos[0]);
    store.selected = new Set([...store.selected].filter(photo => store.homes.get(photo) === store.place));
  }
  if (differs) changed();
}

let pending = Promise.resolve();

/** Run steps one after another, so that a key acts on what the key before it did. */
export function inTurn(step) {
  pending = pending.then(step).catch(error => {
    say(error instanceof TypeError ? "that was not done, as the editor does not answer" : error.message);
    store.held = null;
    changed();
  });
}

export async function act(action, details = {}) {
  const body = JSON.stringify({ photo: store.photo ?? -1, ...details });
  const answer = await (await ask(`do/${action}`, { method: "POST", body })).json();
  take(answer);
  return answer.answer;
}

export async function poll() {
  try {
    store.shoot ??= await (await ask("shoot")).json();
    take(await (await ask(`state?seen=${store.state.revision}`)).json());
  } catch {
    store.offline = true;
    if (store.shoot) changed();
  }
  setTimeout(poll, store.offline ? 2000 : store.photo === null && store.state.read !== null ? 50 : 500);
}
