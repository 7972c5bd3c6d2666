// A page is whole without this. It adds copy buttons, opens what an address names, and filters.
const all = (selector) => [...document.querySelectorAll(selector)];

for (const node of all("[data-address]")) {
  node.textContent = node.textContent.replace(/\]\(([^)]+)\)/g, (_, address) => `](${new URL(address, location)})`);
}
for (const command of all(".command")) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(command); // where there is no clipboard, the keyboard can copy it
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  command.after(button);
}

const form = document.getElementById("filter");
const entries = all("[data-entry]").map((node) => [node, node.textContent.toLowerCase()]);
const named = () => document.getElementById(decodeURIComponent(location.hash.slice(1)));

// The address is the only state: its query holds the filters, and what its fragment names is always shown.
function show() {
  const query = new URLSearchParams(location.search);
  const fields = [...form.elements].filter((field) => field.name);
  for (const field of fields) field.value = query.get(field.name) ?? "";
  const words = form.elements.q.value.toLowerCase().split(/\s+/);
  const chosen = fields.filter((field) => field.name !== "q" && field.value);
  const target = named();
  for (const [node, text] of entries) {
    const fits = chosen.every(({ name, value }) => node.dataset[name]?.split(" ").includes(value));
    node.hidden = !(node === target || (fits && words.every((word) => text.includes(word))));
  }
  for (const group of all("[data-group]")) group.hidden = !group.querySelector("[data-entry]:not([hidden])");
  const shown = entries.filter(([node]) => !node.hidden).length;
  form.querySelector("output").value = shown === entries.length ? "" : `${shown} of ${entries.length} entries`;
}

function reveal() {
  const target = named();
  if (target?.matches("details")) target.open = true;
  target?.scrollIntoView();
}

if (form) {
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const typing = target.name === "q" && new URLSearchParams(location.search).has("q");
    history[typing ? "replaceState" : "pushState"](null, "", `?${query}`);
    show();
  });
  addEventListener("popstate", show);
  addEventListener("pageshow", () => setTimeout(show)); // after the browser has restored the fields
  addEventListener("hashchange", reveal);
  show();
  reveal();
}
