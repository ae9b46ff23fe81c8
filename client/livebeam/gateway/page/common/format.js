// Numbers, as the page writes them.

export const decimal = (value, digits = 2) => Number(value).toFixed(digits).replace("-", "−");

export const percent = (share) => (share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** The fewest decimals, from `least` to 8, with which no two different values look the same. */
export function digitsToTell(values, least) {
  const distinct = new Set(values).size;
  let digits = least;
  while (digits < 8 && new Set(values.map((value) => value.toFixed(digits))).size < distinct)
    digits++;
  return digits;
}
