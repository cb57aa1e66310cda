// The summary of the selection, and the buttons that act on it.
import { formatCount, getElement } from "dom";
import { allRows, buildMask, data, filterRows, getRowId } from "payload";
import { formatIdList } from "search";
import { clearSelection, selectRows, state, updateState, watchState } from "state";

const MAX_LISTED_IDS = 2000; // A longer text takes seconds to lay out.

function showIds(rows) {
  const isListed = rows.length <= MAX_LISTED_IDS;
  const ids = isListed ? Array.from(rows.toSorted(), getRowId) : [];
  getElement("selected-ids").value = formatIdList(ids);
}

function showSelection() {
  const { selectedRows, referenceRows, visibleRows, pinnedRow } = state;
  const hiddenCount = data.rowCount - visibleRows.length;
  const idleText = pinnedRow === null ? "No selection" : "Pinned row";
  getElement("count").textContent = selectedRows
    ? `${formatCount(selectedRows.length)} of ${formatCount(data.rowCount)} rows selected`
    : idleText;
  getElement("selection").hidden = !selectedRows?.length;
  getElement("reference").hidden = !referenceRows;
  getElement("reference-count").textContent = formatCount(referenceRows?.length ?? 0);
  getElement("show-all").hidden = !hiddenCount;
  getElement("show-all").textContent = `Show ${formatCount(hiddenCount)} hidden rows`;
  const isIdle = !selectedRows && !referenceRows && pinnedRow === null;
  getElement("sidebar").classList.toggle("idle", isIdle);
}

/** Retain only the visible rows that are selected, or only those that are not. */
function filterVisibleRows(retainsSelected) {
  const isSelected = buildMask(state.selectedRows);
  const visibleRows = filterRows(state.visibleRows, (row) => !!isSelected[row] === retainsSelected);
  selectRows(null, { visibleRows, referenceRows: null, pinnedRow: null });
}

getElement("clear").onclick = clearSelection;
getElement("hide").onclick = () => filterVisibleRows(false);
getElement("isolate").onclick = () => filterVisibleRows(true);
getElement("show-all").onclick = () => updateState({ visibleRows: allRows });
getElement("set-reference").onclick = () => selectRows(null, { referenceRows: state.selectedRows });
watchState(["selectedRows", "visibleRows", "pinnedRow"], showSelection);
watchState(["selectedRows"], () => showIds(state.selectedRows ?? new Int32Array()));
showSelection();
