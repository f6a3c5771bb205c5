// UTC days, as text such as 2030-01-31.

const DAY_MS = 86_400_000;

export const today = () => new Date().toISOString().slice(0, 10);

/** Each day with its entries, from the first that has any until today. No history comes before. */
export function calendar(entries) {
  const byDay = Map.groupBy(entries, (entry) => entry.day);
  // The browser's clock may be behind the database's.
  const known = [...byDay.keys(), today()].map(Date.parse);
  const [first, last] = [Math.min(...known), Math.max(...known)];
  return Array.from({ length: (last - first) / DAY_MS + 1 }, (_, later) => {
    const day = new Date(first + later * DAY_MS).toISOString().slice(0, 10);
    return { day, entries: byDay.get(day) ?? [] };
  });
}
