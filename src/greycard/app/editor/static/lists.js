// The list of groups and the filmstrip. Only the items in sight exist, so their number does not matter.

import { $, counted, element, needsLook, onChange, select, store } from "./store.js";

const SOURCES = { grey: "Grey clicked", skin: "Face clicked", hand: "Set by hand", estimate: "Accepted" };
const THUMBNAILS_AT_ONCE = 2; // The browser's other connections stay free for the large pictures.

const wanted = new Map();
let loading = 0;

function loadThumbnails() {
  for (const [image, address] of wanted) {
    if (loading >= THUMBNAILS_AT_ONCE) return;
    wanted.delete(image);
    if (!image.isConnected) continue;
    loading += 1;
    image.src = address;
    image.decode().catch(() => {}).then(() => { loading -= 1; loadThumbnails(); });
  }
}

function showThumbnail(image, photo, group) {
  const address = `photos/${photo}/thumbnail?look=${group.look}`;
  if (image.dataset.address !== address) wanted.set(image, image.dataset.address = address);
}

/** Keep in `box` the items in sight. Each is known by a photo, and `fill` brings its element up to date. */
function windowed(box, { size, across, photos, current, make, fill }) {
  const [start, length, edge, scroll] = across
    ? ["left", "width", "clientWidth", "scrollLeft"] : ["top", "height", "clientHeight", "scrollTop"];
  const inner = box.firstElementChild;
  let shown = new Map(), followed;

  function draw() {
    const all = photos(), place = current(), first = () => Math.max(Math.floor(box[scroll] / size) - 2, 0);
    inner.style[length] = `${all.length * size + 8}px`;
    if (followed !== `${store.photo} ${store.joining} ${store.state.steps}` && place >= 0) {
      followed = `${store.photo} ${store.joining} ${store.state.steps}`;
      box[scroll] = Math.min(Math.max(box[scroll], (place + 1.5) * size - box[edge]), (place - 0.5) * size);
    }
    const before = shown;
    shown = new Map();
    for (let at = first(); at < Math.min(first() + box[edge] / size + 5, all.length); at++) {
      const item = before.get(all[at]) ?? inner.appendChild(make());
      before.delete(all[at]);
      shown.set(all[at], item);
      item.dataset.photo = all[at];
      item.style[start] = `${at * size}px`;
      fill(item, all[at], at);
    }
    before.forEach(item => item.remove());
    loadThumbnails();
  }

  box.addEventListener("scroll", draw);
  new ResizeObserver(draw).observe(box);
  onChange(draw);
}

function effect(group) {
  if (group.verdict === "original" || group.unchanged) return group.raw ? "as shot" : "unchanged";
  if (group.mixed) return "mixed light";
  return group.raw ? `${group.kelvin} K` : "corrected";
}

function status(group) {
  if (group.verdict) return `✓ ${group.verdict === "original" ? "Original kept" : SOURCES[group.source]}`;
  if (!group.mixed && group.photos.some(photo => store.mixedLight.has(photo))) return "Has mixed light";
  return group.doubt ? "Needs a look" : "Looks right";
}

windowed($("#groups"), {
  size: 68,
  photos: () => store.state.groups.map(group => group.photos[0]),
  current: () => store.homes.get(store.joining ?? store.photo),
  make: () => element("div", { className: "row" }, element("img", { alt: "" }), ...["b", "span", "span"].map(tag => element(tag))),
  fill(row, photo, place) {
    const group = store.state.groups[place], [image, name, facts, state] = row.children;
    showThumbnail(image, photo, group);
    name.textContent = row.title = store.shoot.names[photo];
    Object.assign(facts, { className: "quiet", textContent: `${counted(group.photos.length, "photo")} · ${effect(group)}` });
    Object.assign(state, { className: needsLook(group) ? "warning" : group.verdict ? "" : "quiet", textContent: status(group) });
    row.setAttribute("aria-current", place === store.place);
    row.classList.toggle("target", store.homes.get(store.joining) === place);
    row.classList.toggle("barred", store.joining !== null && group.raw !== store.group.raw);
  },
});

windowed($("#strip"), {
  size: 112,
  across: true,
  photos: () => store.group?.photos ?? [],
  current: () => store.group?.photos.indexOf(store.photo),
  make: () => element("div", { className: "cell" }, element("img", { alt: "" })),
  fill(cell, photo) {
    showThumbnail(cell.firstChild, photo, store.group);
    cell.title = store.shoot.names[photo];
    cell.classList.toggle("mixed", store.mixedLight.has(photo));
    cell.setAttribute("aria-current", photo === store.photo);
    cell.setAttribute("aria-selected", store.selected.has(photo));
  },
});

/** Select from the first photo that was selected up to `photo`. */
export function selectUpTo(photo) {
  const photos = store.group.photos, [anchor = store.photo] = store.selected;
  const [from, to] = [photos.indexOf(anchor), photos.indexOf(photo)].sort((a, b) => a - b);
  select(photo, [anchor, ...photos.slice(from, to + 1)]);
}

$("#strip").addEventListener("click", event => {
  const photo = Number(event.target.closest(".cell")?.dataset.photo);
  if (Number.isNaN(photo)) return;
  if (event.shiftKey) return selectUpTo(photo);
  if (!(event.ctrlKey || event.metaKey)) return select(photo);
  const others = [...store.selected].filter(each => each !== photo);
  if (store.selected.has(photo) && others.length) select(others.at(-1), others);
  else select(photo, [...others, photo]);
});

$("#strip").addEventListener("wheel", event => { $("#strip").scrollLeft += event.deltaY; }, { passive: true });
