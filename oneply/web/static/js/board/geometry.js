// Conversions between square names and the columns and rows on screen.

const FILES = "abcdefgh";

export function getSquareAt(column, row, isFlipped) {
  if (column < 0 || column > 7 || row < 0 || row > 7) return null;
  return isFlipped ? `${FILES[7 - column]}${row + 1}` : `${FILES[column]}${8 - row}`;
}

export function getCoordinates(square, isFlipped) {
  const [column, row] = [FILES.indexOf(square[0]), 8 - Number(square[1])];
  return isFlipped ? [7 - column, 7 - row] : [column, row];
}
