// Maps each row to a style, that is, a color and a marker. The last style is gray.
import { data } from "payload";

function computeShades(values, [low, high]) {
  const shadeCount = data.shades.colors.length - 1;
  const styles = new Uint8Array(values.length);
  for (let row = 0; row < values.length; row++) {
    const shade = ((values[row] - low) / (high - low)) * shadeCount;
    styles[row] = Number.isNaN(shade) ? shadeCount : Math.max(0, Math.min(shadeCount - 1, shade));
  }
  return styles;
}

function lookUpStyles({ codes, levelStyles }, grayStyle) {
  const styles = new Uint8Array(codes.length);
  for (let row = 0; row < codes.length; row++) {
    styles[row] = codes[row] < 0 ? grayStyle : levelStyles[codes[row]];
  }
  return styles;
}

/** Build the coloring by a column, or without one a uniform coloring. */
export function buildColoring(column) {
  const { colors, markers, classes } = column ? (column.legend ?? data.shades) : data.uniform;
  const grayStyle = colors.length - 1;
  let styles = [new Uint8Array(data.rowCount)];
  if (column?.levels) styles = [lookUpStyles(column, grayStyle)];
  else if (column) styles = column.values.map((values) => computeShades(values, column.limits));
  return {
    column,
    colors,
    markers,
    grayStyle,
    styles,
    classes: classes.map((name, style) => ({ name, style })),
    hasGray: styles.some((array) => array.includes(grayStyle)),
    isMerged: false,
  };
}

/** Return the style of each row in one embedding. */
export const getStyles = ({ styles }, panelIndex = 0) => styles[panelIndex] ?? styles[0];

/** Return a coloring in which the classes with these styles are one class. */
export function mergeClasses(coloring, mergedStyles) {
  const members = coloring.classes.filter(({ style }) => mergedStyles.has(style));
  const merged = { name: members.map(({ name }) => name).join(" + "), style: members[0].style };
  return {
    ...coloring,
    styles: [getStyles(coloring).map((style) => (mergedStyles.has(style) ? merged.style : style))],
    classes: coloring.classes
      .map((entry) => (entry === members[0] ? merged : entry))
      .filter((entry) => !members.includes(entry)),
    isMerged: true,
  };
}
