// Follows one track of a speaker's captions. With ?overlay, it shows only the last two lines.

const [choice, scroller, captions, status, newest] = [
  "track",
  "scroller",
  "captions",
  "status",
  "newest",
].map((id) => document.getElementById(id));
const address = new URL(location.href);
const isOverlay = address.searchParams.has("overlay");
// The speaker sends something every 15 seconds. A phone that has slept may not know of a break.
const SILENCE_MS = 40_000;
const STALE_MS = 10_000;

let track; // its language, or "" for the transcript
let text; // all that has settled, with a sentence on each line
let position; // how far that is in the track
let line; // the open sentence's paragraph
let source, timer, staleTimer;
let isFollowing = true;
const tail = Object.assign(document.createElement("span"), { className: "tail" });
tail.setAttribute("aria-hidden", true); // screen readers get only what is final

function show(chosen) {
  [track, text, position, isFollowing] = [chosen, "", 0, true];
  captions.replaceChildren();
  captions.lang = choice.selectedOptions[0].lang;
  newLine();
  connect();
}

function newLine() {
  line = Object.assign(document.createElement("p"), { dir: "auto" });
  tail.textContent = "";
  line.append(tail);
  captions.append(line);
  if (isOverlay && captions.children.length > 3) captions.firstChild.remove();
}

function connect() {
  source?.close();
  source = new EventSource(`events?${new URLSearchParams({ track, from: position })}`);
  connectAfter(SILENCE_MS);
  source.onmessage = ({ data }) => take(JSON.parse(data));
  source.onerror = () => {
    // It gives up by itself only if it was answered, and refused.
    const isRefused = source.readyState === EventSource.CLOSED;
    source.close();
    status.textContent = isRefused ? "The room is full, or this link is old." : "Reconnecting…";
    connectAfter((isRefused ? 10_000 : 1000) * (1 + Math.random()));
  };
}

function connectAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(connect, milliseconds);
}

function take(update) {
  const isNews = update.settled || update.tail !== tail.textContent;
  text += update.settled;
  position = update.position;
  update.settled.split("\n").forEach((piece, index) => {
    if (index) newLine();
    if (piece) tail.before(piece);
  });
  tail.textContent = update.tail;
  status.textContent = text || update.tail ? "" : "Waiting for the speaker…";
  connectAfter(SILENCE_MS);
  if (update.ended) {
    source.close();
    clearTimeout(timer);
    status.textContent = "The captions have ended. You can still save them.";
    choice.disabled = true; // another language would be lost with the speaker's computer
  }
  follow();
  if (isNews) {
    scroller.classList.remove("stale");
    clearTimeout(staleTimer);
    staleTimer = setTimeout(() => scroller.classList.add("stale"), STALE_MS);
  }
}

function follow() {
  if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
}

function nameOf(tag) {
  try {
    return new Intl.DisplayNames(tag, { type: "language" }).of(tag);
  } catch {
    return tag;
  }
}

/** Chooses the language of the link, or else the reader's own, or else the transcript. */
function offer({ spoken, translations }) {
  const original = spoken ? `${nameOf(spoken)} (original)` : "Original";
  choice.append(Object.assign(new Option(original, ""), { lang: spoken }));
  for (const tag of translations) {
    choice.append(Object.assign(new Option(nameOf(tag), tag), { lang: tag }));
  }
  const linked = address.searchParams.get("lang");
  const wanted = linked === null ? (isOverlay ? [] : navigator.languages) : [linked];
  const base = (tag) => tag.toLowerCase().split(/[-_]/)[0];
  const options = [...choice.options];
  const fitting = wanted.map(
    (tag) =>
      options.find(({ lang }) => lang === tag) ??
      options.find(({ lang }) => base(lang) === base(tag)),
  );
  show((choice.value = fitting.find(Boolean)?.value ?? ""));
}

async function start() {
  try {
    offer(await (await fetch("tracks")).json());
  } catch {
    status.textContent = "Reconnecting…";
    setTimeout(start, 2000);
  }
}

function resize(factor) {
  const pixels = parseFloat(getComputedStyle(scroller).fontSize) * factor;
  scroller.style.fontSize = `${Math.min(Math.max(pixels, 14), 160)}px`;
  follow();
}

function save() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
  link.download = `captions.${track || "transcript"}.txt`;
  link.click();
}

document.documentElement.classList.toggle("overlay", isOverlay);
for (const bar of document.querySelectorAll("header, footer")) bar.hidden = isOverlay;
choice.onchange = () => {
  address.searchParams.set("lang", choice.value);
  history.replaceState(null, "", address);
  show(choice.value);
};
let lastTop = 0;
scroller.onscroll = () => {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  // Only the reader scrolls upwards. New text may come before the event of our own scroll.
  isFollowing = scrollHeight - scrollTop - clientHeight < 40 || (isFollowing && scrollTop >= lastTop);
  lastTop = scrollTop;
  newest.hidden = isFollowing;
};
newest.onclick = () => (scroller.scrollTop = scroller.scrollHeight);
document.getElementById("smaller").onclick = () => resize(1 / 1.2);
document.getElementById("larger").onclick = () => resize(1.2);
document.getElementById("save").onclick = save;
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && source && !choice.disabled) connect();
});
addEventListener("resize", follow);
start();
