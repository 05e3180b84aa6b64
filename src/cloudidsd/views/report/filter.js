const box = document.getElementById("filter");
const shown = document.getElementById("shown");
const incidents = [...document.querySelectorAll(".incident")].map((node) => ({
  node,
  words: node.querySelector("summary").textContent.toLowerCase() + " " + node.dataset.words,
}));

function apply() {
  const wanted = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let count = 0;
  for (const { node, words } of incidents) {
    node.hidden = !wanted.every((word) => words.includes(word));
    count += !node.hidden;
  }
  shown.textContent = wanted.length ? `${count.toLocaleString("en")} matching` : "";
}

box.hidden = false;
box.addEventListener("input", apply);
for (const link of document.querySelectorAll("a[data-filter]")) {
  link.addEventListener("click", () => {
    document.getElementById("incidents").open = true;
    box.value = link.dataset.filter;
    apply();
  });
}
