import { useLayoutEffect, useState } from "preact/hooks";

export interface Theme {
  otherTheme: string;
  toggle: () => void;
}

/** Follows the system theme until the user overrides it. Selecting the system's theme clears the override. */
export function useTheme(): Theme {
  const [override, setOverride] = useState(() => localStorage.getItem("plait-theme"));
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const otherTheme = (override ?? systemTheme) === "dark" ? "light" : "dark";
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = override ?? "";
    if (override) localStorage.setItem("plait-theme", override);
    else localStorage.removeItem("plait-theme");
  }, [override]);
  return { otherTheme, toggle: () => setOverride(otherTheme === systemTheme ? null : otherTheme) };
}
