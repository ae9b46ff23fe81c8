// A search's trace, as a tree.

const FATES = { FATE_KEPT: "kept", FATE_FINISHED: "finished", FATE_DROPPED: "dropped" };

export class Trace {
  /** For each step, its candidates in the server's order: best first. */
  steps = [];

  add({ candidates }) {
    const parents = this.steps.at(-1) ?? [];
    const step = this.steps.length + 1;
    const nodes = candidates.map(({ parent, token, logProbability, score, fate, isEnd }) => ({
      step,
      token,
      logProbability,
      score,
      fate: FATES[fate],
      isEnd,
      parent: parents[parent],
      text: (parents[parent]?.text ?? "") + token.text,
    }));
    this.steps.push(nodes);
  }

  /** The nodes along a result's hypothesis, for as long as this search weighed it. */
  follow({ tokens }) {
    const path = [];
    for (const [index, { id }] of tokens.entries()) {
      const node = this.steps[index]?.find(
        ({ parent, token }) => parent === path.at(-1) && token.id === id,
      );
      if (!node) break;
      path.push(node);
    }
    return path;
  }

  /** Best score first. */
  finished() {
    return this.steps
      .flat()
      .filter(({ fate }) => fate === "finished")
      .sort((a, b) => b.score - a.score);
  }
}

export function ancestry(node) {
  return node ? [...ancestry(node.parent), node] : [];
}
