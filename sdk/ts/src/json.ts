// Parses and splices JSON text. Raw text is kept beside parsed values, because a double cannot hold every JSON number.

import { PlaitError } from "./errors.js";

export function createBadResponseError(expected: string, text: string, cause?: unknown): PlaitError {
  return new PlaitError("bad_response", `expected ${expected}, got ${JSON.stringify(text.slice(0, 100))}`, { cause });
}

/** Parses a response body or event data, which must be a JSON object. */
export function parseObject(text: string): object {
  let cause: unknown;
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value === "object" && value !== null) return value;
  } catch (error) {
    cause = error;
  }
  throw createBadResponseError("a JSON object", text, cause);
}

/** Returns a function that returns the raw value of each successive member called `name`. `text` must be valid JSON. */
export function createMemberScanner(text: string, name: string): () => string {
  const memberPrefix = `,"${name}":`;
  let end = 0;
  return () => {
    const offset = text.indexOf(memberPrefix, end);
    if (offset < 0) throw new PlaitError("bad_response", `the response has no "${name}" member`);
    end = findValueEnd(text, offset + memberPrefix.length);
    return text.slice(offset + memberPrefix.length, end);
  };
}

/** Returns the offset after the value that begins at `offset`. `text` must be valid JSON. */
export function findValueEnd(text: string, offset: number): number {
  for (let depth = 0; offset < text.length; offset++) {
    const character = text[offset];
    if (character === '"') {
      while (++offset < text.length && text[offset] !== '"') if (text[offset] === "\\") offset++;
    } else if (character === "{" || character === "[") {
      depth++;
    } else if (character === "}" || character === "]") {
      if (depth-- === 0) break;
    } else if (character === "," && depth === 0) {
      break;
    }
  }
  return offset;
}

/** Encodes `fields`, followed by the member `name` with the JSON text `rawValue`, unless that is undefined. */
export function encodeWithRawMember(fields: object, name: string, rawValue: string | undefined): string {
  const text = JSON.stringify(fields);
  return rawValue === undefined ? text : `${text.slice(0, -1)}${text === "{}" ? "" : ","}"${name}":${rawValue}}`;
}
