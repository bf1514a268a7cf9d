// Switches the page between light and dark. It follows the system's theme until the reader has chosen one.

const STORAGE_NAME = "runwire.theme";

/** Apply the theme that the reader chose on an earlier visit, if there is one. */
export function restoreTheme() {
  const theme = localStorage.getItem(STORAGE_NAME);
  if (theme) document.documentElement.dataset.theme = theme;
}

/** Change from light to dark or back, and remember the choice. */
export function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(STORAGE_NAME, dataset.theme);
}
