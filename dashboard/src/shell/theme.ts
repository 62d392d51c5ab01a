// The system's theme, until the reader picks the other one.
const THEME_ITEM = "stepwell.theme";

const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_ITEM) ?? "system";
}

export function switchTheme(): void {
  const next = (localStorage.getItem(THEME_ITEM) ?? system()) === "dark" ? "light" : "dark";
  if (next === system()) localStorage.removeItem(THEME_ITEM);
  else localStorage.setItem(THEME_ITEM, next);
  applyTheme();
}
