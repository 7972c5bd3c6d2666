// The page is whole without this: it only hides what does not match.
const form = document.getElementById("filter");
const searched = (selector) => [...document.querySelectorAll(selector)].map((node) => [node, node.textContent.toLowerCase()]);
const records = searched("[data-status]");
const cells = searched(".map .cell");

form.hidden = false;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  const { text, status, level } = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/\s+/);
  const matches = (content) => words.every((word) => content.includes(word));
  for (const [node, content] of records) {
    const wanted = (!status || node.dataset.status === status) && (!level || node.dataset.level === level);
    node.hidden = !(wanted && matches(content));
  }
  for (const [node, content] of cells) node.hidden = !matches(content);
  for (const family of document.querySelectorAll(".map > div")) family.hidden = !family.querySelector(".cell:not([hidden])");
  const shown = (selector) => document.querySelectorAll(`${selector}:not([hidden])`).length;
  form.querySelector("output").value = `${shown("article")} failing, ${shown(".row")} listed`;
});
