import { getErrorMessage } from "../data/api.js";

/** The values of a form or query string. A blank field reads as undefined. */
export class FormValues {
  constructor(private readonly data: FormData | URLSearchParams) {}

  getText(name: string): string | undefined {
    const value = this.data.get(name);
    return (typeof value === "string" && value.trim()) || undefined;
  }

  /** Splits the field at commas and line breaks. */
  getList(name: string): string[] | undefined {
    const items = (this.getText(name) ?? "").split(/[,\n]/).flatMap((item) => item.trim() || []);
    return items.length > 0 ? items : undefined;
  }

  /** Validates the field as JSON, and returns its text, since parsing would round long numbers. */
  getJson(name: string): string | undefined {
    const text = this.getText(name);
    try {
      if (text !== undefined) JSON.parse(text);
      return text;
    } catch (cause) {
      throw new Error(`The ${name} field is not JSON: ${getErrorMessage(cause)}`, { cause });
    }
  }

  isChecked(name: string): boolean {
    return this.data.has(name);
  }
}
