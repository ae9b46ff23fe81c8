// Puts a field to type in, with suggestions, in place of a select that has too many options.

import { html } from "./dom.js";

const MANY = 12;

/** Returns a function to call whenever the select's options or value have been set. */
export function searchable(select, label) {
  const list = html("datalist", { id: `${select.id}-list` });
  const field = html("input", { list: list.id, "aria-label": label, autocomplete: "off" });
  const chosen = () => select.selectedOptions[0]?.text ?? "";
  const find = (fits) =>
    [...select.options].find((option) => fits(option.text.toLowerCase(), option.value));
  const typed = () => field.value.trim().toLowerCase();

  function choose(option) {
    if (!option) return;
    field.value = option.text;
    if (option.selected) return;
    select.value = option.value;
    for (const type of ["input", "change"])
      select.dispatchEvent(new Event(type, { bubbles: true }));
  }

  function chooseClosest() {
    if (!typed()) return;
    choose(
      find((name, tag) => [name, tag.toLowerCase()].includes(typed())) ??
        find((name) => name.startsWith(typed())) ??
        find((name) => name.includes(typed())),
    );
  }

  // The suggestions are only those that match, so the field starts empty.
  field.addEventListener("focus", () => Object.assign(field, { value: "", placeholder: chosen() }));
  field.addEventListener("input", (event) => {
    event.stopPropagation();
    const isSuggestion = !event.inputType || event.inputType === "insertReplacementText";
    if (isSuggestion) choose(find((name) => name === typed()));
  });
  field.addEventListener("change", (event) => event.stopPropagation());
  field.addEventListener("keydown", ({ key }) => key === "Enter" && chooseClosest());
  field.addEventListener("blur", () => {
    chooseClosest();
    field.value = chosen();
  });
  select.before(field);
  select.parentElement.after(list);

  return () => {
    select.hidden = select.options.length > MANY;
    field.hidden = !select.hidden;
    list.replaceChildren(...[...select.options].map(({ text }) => new Option(text)));
    field.placeholder = chosen();
    if (document.activeElement !== field) field.value = chosen();
  };
}
