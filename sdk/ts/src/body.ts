/** Yields the decoded text of each chunk of the response body. */
export async function* readTextChunks(response: Response): AsyncGenerator<string> {
  if (!response.body) return;
  // Not every browser supports async iteration of a ReadableStream.
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  for (let result = await reader.read(); !result.done; result = await reader.read()) {
    yield decoder.decode(result.value, { stream: true });
  }
}
