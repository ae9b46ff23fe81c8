// The server's messages name the options of its API. The page has other names, and lacks most.

const REWORDINGS = [
  [/(?:;|, but) ban_unknown makes it find other words/, ""],
  [/cut at max_tokens \((\d+)\)/, "cut at $1 tokens"],
  [/, or let it be split\./, "."],
  [/ when it is not split/, ""],
  [/ in one segment,/, ","],
  [/^(?:prefix|required_phrases|glossary|explain|text): /, ""],
  [/, min_tokens \d+/, ""],
  [/\bmax_tokens (\d+)/, "at most $1 tokens"],
  [/\bmax_tokens\b/, "the server's limit on length"],
  [/^prefix\b|\bprefix(?= ['"“])/, "your pick"],
  [/required phrases, glossary included|required phrases/, "glossary terms"],
  [/required phrase/g, "glossary term"],
  [/^explain needs(.*?); .*/, "showing the matches needs$1; use fewer or shorter lines"],
  [/\bbeam_width\b/, "the beam width"],
  [/\bsource_language\b/, "the source language"],
  [/\btarget_languages?\b/, "the target language"],
  [/\blikely_words\b/, "the likely words"],
  [/^(text|glossary|model) (?=must|has)/, "the $1 "],
];

/** What a message quotes is the user's own text, and is left alone. */
export function reworded(message) {
  const quotes = [];
  const masked = message.replace(/(?<=^|\s)(['"]).*?\1(?=$|[\s,;.])/g, (quote) => {
    quotes.push(quote);
    return `"\0${quotes.length - 1}"`;
  });
  return REWORDINGS.reduce((text, [said, meant]) => text.replace(said, meant), masked)
    .replace(/"\0(\d+)"/g, (_, index) => quotes[index])
    .replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}
