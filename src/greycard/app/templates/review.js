const search = document.querySelector("input");
const buttons = [...document.querySelectorAll("nav button")];
let group = "";

function filter() {
  const words = search.value.toLowerCase();
  for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.group === group);
  for (const section of document.querySelectorAll("section")) {
    const cards = [...section.querySelectorAll("article")];
    for (const card of cards) {
      const named = card.querySelector("h3").textContent.toLowerCase().includes(words);
      card.hidden = !named || (group !== "" && !card.dataset.group.split(" ").includes(group));
    }
    section.hidden = cards.every((card) => card.hidden);
  }
}

search.addEventListener("input", filter);
for (const button of buttons) {
  button.addEventListener("click", () => {
    group = group === button.dataset.group ? "" : button.dataset.group;
    filter();
  });
}
// A dot leads to its photo, which a filter may be hiding.
document.querySelector("header .plot").addEventListener("click", () => {
  group = search.value = "";
  filter();
});
