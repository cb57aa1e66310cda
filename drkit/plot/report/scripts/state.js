// The state that all embeddings and controls share.
import { allRows, buildMask, filterRows } from "payload";

export const state = {
  coloring: null,
  visibleRows: allRows, // In drawing order, as are the two selections.
  selectedRows: null, // Empty after a search without matches.
  referenceRows: null, // An earlier selection that replaces the other rows in the explanation.
  selectedStyles: new Set(), // The legend entries that define the selection.
  query: "", // The search text that defines the selection.
  pinnedRow: null,
  tool: null, // What a drag does. By default, a mouse draws a lasso and a finger scrolls.
};

const watchers = [];

/** Call the callback after each update of one of these keys of the state. */
export function watchState(keys, callback) {
  watchers.push({ keys, callback });
}

export function updateState(changes) {
  Object.assign(state, changes);
  for (const { keys, callback } of watchers) if (keys.some((key) => key in changes)) callback();
}

/** Select the visible rows that match the predicate; null clears the selection. */
export function selectRows(predicate, changes) {
  const selectedRows = predicate && filterRows(state.visibleRows, predicate);
  updateState({ selectedRows, selectedStyles: new Set(), query: "", ...changes });
}

/** Select these rows, and show those of them that are hidden. */
export function revealRows(rows, changes) {
  const [isMatch, isVisible] = [rows, state.visibleRows].map(buildMask);
  state.visibleRows = filterRows(allRows, (row) => isVisible[row] || isMatch[row]);
  selectRows((row) => isMatch[row], { visibleRows: state.visibleRows, ...changes });
}

export const clearSelection = () => selectRows(null, { referenceRows: null, pinnedRow: null });
