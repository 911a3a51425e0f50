// The fields of a request with which a provider runs tools, or adds history, itself.
import { isRecord } from "./schema.js";

/** A history that is named here also keeps what a failed run read. */
export const AT_THE_PROVIDER = [
  "tools",
  "mcp_servers",
  "web_search_options",
  "search_parameters",
  "plugins",
  "prompt",
  "conversation",
  "cached_content",
];
export const EARLIER_RESPONSE = ["previous_response_id", "previous_interaction_id"];

const snakeCase = (key: string): string => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** Which of `fields` a provider's settings have, as they spell them. */
export function passedThrough(settings: unknown, fields: readonly string[]): string[] {
  return Object.entries(isRecord(settings) ? settings : {}).flatMap(([key, value]) => {
    const field = snakeCase(key);
    if (field === "extra_body") return passedThrough(value, fields);
    return value != null && fields.includes(field) ? [key] : [];
  });
}
