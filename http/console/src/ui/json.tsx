import type { ComponentChildren } from "preact";

/** Longer text is shown unformatted, because highlighting it would slow the page. */
const maxFormattedLength = 50_000;

const tokenPattern = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|[^\s"{}[\],:]+/g;

/** Pretty-prints valid JSON text. It tokenizes the text instead of parsing it, which preserves every digit. */
export function Json({ text }: { text: string }) {
  return (
    <pre class="json" tabIndex={0}>
      {text.length > maxFormattedLength ? text : renderTokens(text.match(tokenPattern) ?? [])}
    </pre>
  );
}

function renderTokens(tokens: string[]): ComponentChildren[] {
  let depth = 0;
  const startLine = (depthChange: number) => `\n${"  ".repeat((depth += depthChange))}`;
  return tokens.map((text, i) => {
    if (text === "{" || text === "[") return text + startLine(1);
    if (text === "}" || text === "]") return startLine(-1) + text;
    if (text === ",") return text + startLine(0);
    if (text === ":") return ": ";
    if (tokens[i + 1] === ":") return <bdi>{text}</bdi>;
    return <bdi class={text.startsWith('"') ? "string" : "literal"}>{text}</bdi>;
  });
}
