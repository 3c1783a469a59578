// Range checks for numeric options. Each rejects NaN.

import { PlaitError } from "./errors.js";

export function requirePositive(optionName: string, value: number): number {
  if (value > 0) return value;
  throw new PlaitError("invalid_value", `${optionName} must be positive, got ${value}`);
}

export function requireNonNegative(optionName: string, value: number): number {
  if (value >= 0) return value;
  throw new PlaitError("invalid_value", `${optionName} must be non-negative, got ${value}`);
}
