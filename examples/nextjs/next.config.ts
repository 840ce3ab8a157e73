import type { NextConfig } from "next";

export default {
  // PGlite loads its WebAssembly from beside its own files, so it cannot be bundled.
  serverExternalPackages: ["@electric-sql/pglite"],
} satisfies NextConfig;
