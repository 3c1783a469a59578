import { useState } from "preact/hooks";

/** Returns a search input, and a predicate that matches names against its text. */
export function useFilter(label: string) {
  const [text, setText] = useState("");
  const searchTerm = text.trim().toLowerCase();
  return {
    text,
    matches: (...names: string[]) => !searchTerm || names.some((name) => name.toLowerCase().includes(searchTerm)),
    input: (
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    ),
  };
}
