import { naming } from "../errors.js";
import type { Document } from "./document.js";

export interface Revocation {
  agent: string;
  through: Date;
}

const RFC_3339 = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

export function readRevocations(document: Document): Revocation[] {
  if (document === null) return [];
  if (!Array.isArray(document)) throw new Error("expected a list of {agent, through}");
  return document.flatMap((entry, index) => naming(`entry ${index + 1}`, () => readEntry(entry)));
}

function readEntry(entry: Document): Revocation[] {
  if (typeof entry !== "object" || entry === null || Array.isArray(entry)) throw new Error("expected {agent, through}");
  const fields = new Map<string, Document>();
  for (const [written, value] of Object.entries(entry)) {
    const name = written.trim().toLowerCase();
    if (name !== "agent" && name !== "through") throw new Error(`unknown key ${JSON.stringify(written)}`);
    if (fields.has(name)) throw new Error(`the key ${name} is repeated`);
    fields.set(name, value);
  }
  const text = (name: string): string => {
    const value = fields.get(name);
    if (typeof value !== "string" || value.trim() === "") throw new Error(`${name} is required, as text`);
    return value;
  };
  // Stray spaces must not leave the agent that was meant unrevoked.
  const spellings = new Set([text("agent"), text("agent").trim()]);
  return [...spellings].map((agent) => ({ agent, through: readTime(text("through")) }));
}

/** A bare date is refused: it could mean the start or the end of that day. */
function readTime(text: string): Date {
  const [, day, time, fraction = "", zone] = RFC_3339.exec(text.trim().toUpperCase()) ?? [];
  const date = new Date(`${day}T${time}${fraction}${zone}`);
  // Date reads 30 February as a day in March.
  if (Number.isNaN(date.getTime()) || !new Date(`${day}T${time}Z`).toISOString().startsWith(`${day}T${time}`)) {
    throw new Error(`through is ${JSON.stringify(text)}, not a time with its zone, such as 2027-01-15T09:30:00Z`);
  }
  return date;
}
