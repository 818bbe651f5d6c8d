// The words around the pictures, and the start.

import "./commands.js";
import { showSettings } from "./sliders.js";
import { drawPins, view } from "./stage.js";
import { $, ask, counted, element, needsLook, offered, onChange, poll, store } from "./store.js";

const button = name => $(`[data-do=${name}]`);
const unreadCount = $("#unread").insertBefore(element("span"), $("#unread").firstChild);
const total = groups => groups.reduce((sum, group) => sum + group.photos.length, 0);

function drawHeader() {
  const { shoot, state, offline } = store, doubtful = state.groups.filter(needsLook), run = state.export;
  document.title = `${shoot.title} – greycard`;
  $("#title").textContent = shoot.title;
  $("#tally").textContent = [
    `${counted(total(state.groups), "photo")} in ${counted(state.groups.length, "group")}`,
    doubtful.length && `${counted(doubtful.length, "group")} to look at`,
    state.read !== null && `reading ${state.read} of ${shoot.names.length}`,
    run && (run.finished ? `wrote ${counted(run.written, "file")}` : `writing ${run.done} of ${run.total}`),
    (run?.failed || run?.error) && "writing had errors",
  ].filter(Boolean).join(" · ");
  Object.assign($("#reading"), { hidden: state.read === null, max: shoot.names.length, value: state.read ?? 0 });
  $("#unread").hidden = !state.failed.length;
  unreadCount.textContent = `${state.failed.length} not read`;
  if ($("#failed ul").children.length !== state.failed.length) {
    const line = ([photo, cause]) => element("li", {}, element("b", {}, shoot.names[photo]), `: ${cause}`);
    $("#failed ul").replaceChildren(...state.failed.map(line));
  }
  Object.assign($("#saved"), { title: shoot.file, textContent: state.saveError ? "Not saved" : state.steps.some(Boolean) ? "Saved" : "" });
  [button("undo").disabled, button("redo").disabled] = state.steps.map(count => !count);
  button("nextMixed").hidden = !state.mixedLight.length;
  $("#mixed-count").textContent = `${state.mixedLight.length} with mixed light`;
  button("sidecars").hidden = !shoot.editors.length;

  const alarm = offline
    ? "The editor does not answer. Run greycard edit again to carry on from the last saved decision."
    : state.saveError ? `Your decisions are not saved. ${state.saveError}` : state.readError;
  $("#alarm").hidden = !alarm;
  $("#alarm-text").textContent = alarm;
  button("save").hidden = $("#download").hidden = offline || !state.saveError;
}

function drawControls() {
  const { group, photo, tool } = store, next = offered();
  if (!group) return;
  $("#name").textContent = store.shoot.names[photo];
  $("#place").textContent = `${group.photos.indexOf(photo) + 1} of ${group.photos.length}`;
  const pressed = { grey: tool === "grey", skin: tool === "skin", join: store.joining !== null, original: group.verdict === "original" };
  Object.assign(pressed, { mixed: group.mixed, map: view.map });
  button("map").hidden = !group.mixed;
  for (const [name, isOn] of Object.entries(pressed)) button(name).setAttribute("aria-pressed", isOn);
  button("split").disabled = store.selected.size >= group.photos.length;
  $("#sliders").classList.toggle("unused", pressed.original);
  $("#intent").classList.toggle("unused", ["grey", "hand"].includes(group.source));
  $("#offer span").textContent = next ? `Next to look at: ${counted(next.photos.length, "photo")}` : "Next group";
  $("#offer").classList.toggle("ready", Boolean(next && group.verdict));
}

let asked;
async function drawSettings() {
  const { photo, group } = store, question = `${photo} ${store.state.revision} ${Boolean(store.held)}`;
  if (!group || question === asked) return;
  if (!asked?.startsWith(`${photo} `)) view.clicks = [];
  drawPins();
  asked = question;
  const settings = await ask(`photos/${photo}`).then(response => response.json(), () => null);
  if (!settings || asked !== question) return;
  showSettings(settings);
  view.clicks = settings.clicks;
  drawPins();
  $("#intent").textContent = settings.intent === "natural" ? "Natural" : "Neutral";
  const entry = ([background, kelvin, share]) =>
    element("li", {}, Object.assign(element("i"), { style: `background: ${background}` }), `${kelvin} on ${Math.round(100 * share)}%`);
  $("#lights").replaceChildren(...settings.lights.map(entry));
  const mix = group.mixed ? settings.lights.length < 2 && "this photo has one light" : store.mixedLight.has(photo) && "it has mixed light, which M corrects";
  const remarks = [mix, needsLook(group) && group.doubt, ...settings.notes].filter(Boolean).join("; ");
  Object.assign($("#remarks"), { textContent: remarks, title: remarks, className: needsLook(group) ? "warning" : "quiet" });
}

onChange(() => {
  if (!store.shoot) return;
  drawHeader();
  drawControls();
  drawSettings();
});
addEventListener("beforeunload", event => { if (store.state.saveError && !store.offline) event.preventDefault(); });
poll();
