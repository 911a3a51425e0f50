/** The classification levels, lowest first. Each is its own name, so it can be stored as it is. */
export const Level = Object.freeze({
  PUBLIC: "PUBLIC",
  INTERNAL: "INTERNAL",
  CONFIDENTIAL: "CONFIDENTIAL",
  RESTRICTED: "RESTRICTED",
} as const);

export type Level = keyof typeof Level;

/** @internal */
export const LEVELS: readonly Level[] = Object.values(Level);

/** The highest of some levels, or `PUBLIC` of none. Throws on anything that is not a level. */
export function highest(...levels: Level[]): Level {
  let top: Level = Level.PUBLIC;
  for (const level of levels) {
    if (!LEVELS.includes(level)) throw new TypeError(`${JSON.stringify(level)} is not one of ${LEVELS.join(", ")}`);
    if (LEVELS.indexOf(level) > LEVELS.indexOf(top)) top = level;
  }
  return top;
}
