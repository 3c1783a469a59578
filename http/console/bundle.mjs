// Builds static/console.js and static/console.css from src. They are committed, so that the server builds with Go
// alone. With --check it writes nothing, and fails if they are stale.

import { readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const readLicenseComment = async (packageName) => {
  const text = await readFile(new URL(`../../node_modules/${packageName}/LICENSE`, import.meta.url), "utf8");
  return `/*! ${packageName}\n${text.trim()}\n*/`;
};

const { outputFiles } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ["src/main.tsx"],
  outfile: "static/console.js",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2025",
  footer: { js: `${await readLicenseComment("preact")}\n${await readLicenseComment("eventsource-parser")}` },
  write: false,
});

for (const { path, contents } of outputFiles) {
  if (!process.argv.includes("--check")) {
    await writeFile(path, contents);
  } else if (!(await readFile(path)).equals(contents)) {
    console.error(`${path} is stale: run "npm run bundle" and commit the result`);
    process.exitCode = 1;
  }
}
