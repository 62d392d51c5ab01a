import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the page works under any `basePath`.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../dist/dashboard",
    emptyOutDir: true,
    // The Content-Security-Policy allows no `data:` address.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
  },
});
