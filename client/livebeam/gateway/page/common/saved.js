// What the user has typed or chosen, kept for this tab across a reload or Back.

/** Only these are shared by all tabs, and outlast them. */
export const GLOSSARIES = "glossaries";

const unsaved = new Set();
const storageOf = (key) => (key === GLOSSARIES ? localStorage : sessionStorage);

export function load(key, fallback) {
  try {
    return JSON.parse(storageOf(key).getItem(`livebeam.${key}`)) ?? fallback;
  } catch {
    return fallback; // the browser may deny all storage
  }
}

export function save(key, value) {
  try {
    storageOf(key).setItem(`livebeam.${key}`, JSON.stringify(value));
    unsaved.delete(key);
  } catch {
    unsaved.add(key); // the storage is full, or denied
  }
}

export function onSavedElsewhere(key, listener) {
  addEventListener("storage", (event) => event.key === `livebeam.${key}` && listener());
  // A page that comes back from the browser's cache has missed those events.
  addEventListener("pageshow", ({ persisted }) => persisted && listener());
}

/** Gives a field its saved value, and saves each change. */
export function remember(field) {
  const property = field.type === "checkbox" ? "checked" : "value";
  field[property] = load(field.id, field[property]);
  field.addEventListener("input", () => save(field.id, field[property]));
}

/** Sets a field's text as if it had been pasted. */
export function paste(field, text) {
  field.value = text;
  field.dispatchEvent(new InputEvent("input", { bubbles: true, inputType: "insertFromPaste" }));
}

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
