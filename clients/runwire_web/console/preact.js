// Preact comes as two classic scripts. Its modules would need an import map, which the page's CSP forbids.
import htm from "./vendor/htm/htm.js";

const loaded = /** @type {{preact: typeof import("preact"), preactHooks: typeof import("preact/hooks")}} */ (
  /** @type {unknown} */ (globalThis)
);

export const { Component, createContext, h, render } = loaded.preact;
export const { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } = loaded.preactHooks;
export const html = htm.bind(h);
