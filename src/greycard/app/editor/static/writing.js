// The dialog that writes copies or sidecars.

import { $, act, counted, element, onChange, store } from "./store.js";

const dialog = $("#write"), fields = $("#write-form").elements;
const WORDS = {
  copies: { title: "Write copies", folder: "Folder", replace: "Replace greycard's copies that other decisions made" },
  sidecars: {
    title: "Write sidecars",
    folder: "Folder for copies of DNG files, which Lightroom needs; leave it empty for sidecars",
    replace: "Replace a white balance that is set already",
  },
};
const folders = {};
let kind, started, refusal;

export function openWriting(chosen) {
  const { editors, formats, output, hasDng } = store.shoot;
  if (!kind) {
    fields.editor.append(...editors.map(name => element("option", {}, name)));
    fields.format.append(...formats.map(name => element("option", {}, name)));
    Object.assign(folders, { copies: output, sidecars: "" });
  }
  [kind, refusal, started] = [chosen, null, started === chosen ? chosen : null];
  $("h2", dialog).textContent = WORDS[kind].title;
  $("#folder span").textContent = WORDS[kind].folder;
  $("#replace").textContent = WORDS[kind].replace;
  $("#folder").hidden = kind === "sidecars" && !hasDng;
  for (const label of dialog.querySelectorAll("[data-for]")) label.hidden = label.dataset.for !== kind;
  fields.folder.value = folders[kind];
  fields.replace.checked = kind === "copies";
  draw();
  dialog.showModal();
  $("#write-start").focus();
}

function outcome(run) {
  if (!run.finished) return run.total ? `${run.done} of ${run.total}` : "Waiting until every photo has been read…";
  const failed = run.failed ? ` ${run.failed} failed.` : "";
  return run.error ?? `${run.stopped ? "Stopped. " : ""}Wrote ${counted(run.written, "file")}.${failed} ${run.advice ?? ""}`;
}

function draw() {
  const running = store.state.export?.finished === false, run = running || started ? store.state.export : null;
  Object.assign($("#written"), { hidden: !running, max: run?.total || 1, value: run?.done ?? 0 });
  $("#write-stop").hidden = !running;
  $("#write-start").disabled = running;
  $("#outcome").textContent = refusal ?? (run ? outcome(run) : "");
  $("#outcome").className = refusal || run?.error || run?.failed ? "warning" : "";
  const left = run?.left.map(([why, count]) => `Left ${counted(count, "photo")}: ${why}`) ?? [];
  if (run?.unmixed) left.push(`A sidecar takes one light, so mixed light stays in ${counted(run.unmixed, "photo")}. Copies correct it.`);
  $("#details").replaceChildren(...[...left, ...(run?.failures ?? [])].map(line => element("li", {}, line)));
}

$("#write-form").addEventListener("submit", async event => {
  event.preventDefault();
  const { editor, folder, format, replace } = fields;
  folders[kind] = folder.value;
  try {
    await act(kind, { editor: editor.value, folder: folder.value, format: format.value, replace: replace.checked });
    [started, refusal] = [kind, null];
  } catch (error) {
    refusal = error.message;
  }
  draw();
});
$("#write-stop").addEventListener("click", () => act("stop"));
$("#write-close").addEventListener("click", () => dialog.close());
onChange(draw);
