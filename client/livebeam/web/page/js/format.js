// Numbers, as the page writes them.

export const decimal = (value, digits = 2) => Number(value).toFixed(digits).replace("-", "−");

export const percent = (share) => (share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
